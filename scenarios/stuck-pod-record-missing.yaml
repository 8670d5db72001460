# A pod's record is missing, and the pod is gone. A kubelet leaves the mount, and lets the disk be
# detached under it.
version: 1
world:
  version: 1
  name: stuck-pod-record-missing
  pods:
    db: {start: inherited, writes: [data]}
  volumes:
    data: {kind: csi-attached}
steps:
  - delete the record of data in pod db
  - delete pod db
  - restart
  - settle
  - expect db is gone and data is not held and data is not attached
