# kubernetes#105536. A pod is evicted while the node is off, which leaves a vol_data.json with no
# mount beside it. We run the usual teardown, which removes the record, and then the folder.
version: 1
world:
  version: 1
  name: staged
  pods:
    db: {start: running, writes: [data]}
  volumes:
    data: {kind: csi}
steps:
  - cut the power
  - delete pod db
  - expect db is not gone and data is not mounted for db
  - settle
  - expect db is gone
