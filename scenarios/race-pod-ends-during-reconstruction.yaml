# kubernetes#60645. A new process hears of a pod, finds its mount, and loses the pod before mounting
# it again. We record what a scan finds whether or not it is wanted, so the mount still has an
# owner.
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
  - tell the engine of pod db
  - let the engine scan the folder of pod db
  - mark pod db for deletion
  - tell the engine of pod db
  - settle
  - expect db is gone and data is not staged and data is not in use and data is not attached
