# The staging folder's record is missing. A kubelet never unstages the volume. The pod's record
# still names it.
version: 1
world:
  version: 1
  name: stuck-staging-record-missing
  pods:
    db: {start: inherited, writes: [data]}
  volumes:
    data: {kind: csi}
steps:
  - delete the record of the staging of data
  - delete pod db
  - restart
  - settle
  - expect db is gone and data is not held and data is not attached
