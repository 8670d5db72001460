# A pod's record and a staging's are both lost while the API server is down. The mount goes at once.
# Its folder stays until the node's status can say which volume the driver must be told of.
version: 1
world:
  version: 1
  name: nameless-mount-without-api
  pods:
    db: {start: running, writes: [data]}
  volumes:
    data: {kind: csi-attached}
steps:
  - empty the record of data in pod db
  - empty the record of the staging of data
  - delete pod db
  - restart
  - run until data is not mounted for db
  - take the API server away
  - let the engine report the volumes in use
  - expect db is not gone and data is in use
  - settle
  - expect db is gone and data is not held
