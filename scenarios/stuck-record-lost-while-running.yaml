# A pod's record is lost under a running manager. A kubelet leaves the pod terminating for good.
version: 1
world:
  version: 1
  name: stuck-record-lost-while-running
  pods:
    db: {start: running, writes: [data]}
  volumes:
    data: {kind: csi-attached}
steps:
  - delete the record of data in pod db
  - delete pod db
  - settle
  - expect db is gone and data is not held and data is not attached
