# kubernetes#108217. A pod's vol_data.json is empty when its volume is to go. With the restart, no
# copy is left in memory either. We unmount by path, and unstage by the staging folder's own record.
version: 1
world:
  version: 1
  name: attached
  pods:
    db: {start: running, writes: [data]}
  volumes:
    data: {kind: csi-attached}
steps:
  - empty the record of data in pod db
  - restart
  - delete pod db
  - settle
  - expect db is gone and data is not staged and data is not in use and data is not attached
