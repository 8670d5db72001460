# Someone's file lies under an orphan's mount point, and the orphan has a volume of an unknown
# plugin. A kubelet fails every two seconds, and the staged volume leaks.
version: 1
world:
  version: 1
  name: stuck-file-under-a-mount-point
  pods:
    db: {start: orphaned, writes: [data]}
  volumes:
    data: {kind: csi-attached}
steps:
  - leave a file in pods/db/csi/data/mount
  - settle
  - expect db is gone and data is not held and data is not attached and the quarantine is used
