# kubernetes#33203. A new process writes the node's status before it knows of any volume, and then
# the pod is deleted. Our first report comes only after the scan, so the disk stays reserved until
# it is unstaged.
version: 1
world:
  version: 1
  name: attached
  pods:
    db: {start: running, writes: [data]}
  volumes:
    data: {kind: csi-attached}
steps:
  - restart
  - let the engine write volumesInUse to report the volumes in use
  - delete pod db
  - let the controller unlist data
  - expect data is staged and data is in use
  - settle
  - expect db is gone and data is not staged and data is not in use and data is not attached
