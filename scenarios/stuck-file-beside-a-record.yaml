# Someone's file lies beside a pod's record. A kubelet deletes the record, fails to remove the
# folder, and can never try again.
version: 1
world:
  version: 1
  name: stuck-file-beside-a-record
  pods:
    db: {start: inherited, writes: [data]}
  volumes:
    data: {kind: csi-attached}
steps:
  - leave a file in pods/db/csi/data
  - delete pod db
  - settle
  - expect db is gone and data is not held and data is not attached and the quarantine is used
