# Someone's file lies under a pod's mount point, so the directory cannot be removed. Kubelet 1.34
# fails there every two seconds and leaks the staged volume. The file goes to the quarantine, and
# the teardown goes on.
version: 1
world: csi-damaged
steps:
  - leave a file in pods/db/csi/data/mount
  - delete pod db
  - settle
  - expect the quarantine is used
  - expect db is gone and data is not staged
