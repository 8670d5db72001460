# Someone's file lies under a pod's CSI mount point. The driver unmounts, fails to remove the
# directory, and says so every time that it is asked. The file must be moved aside first.
version: 1
world: csi-damaged
without: [clear-target-before-unpublish]
steps:
  - leave a file in pods/db/csi/data/mount
  - delete pod db
  - settle
breaks: unwanted-goes-away
