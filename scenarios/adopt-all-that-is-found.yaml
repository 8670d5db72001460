# The scan finds a mount that its pod still wants, and leaves it to the set-up that will follow. The
# pod is deleted first, so nothing records the mount, and the volume is unstaged under it.
version: 1
world: csi-staged
without: [adopt-all-that-is-found]
steps:
  - create pod db
  - run until data is mounted for db
  - restart
  - tell the engine of pod db
  - let the engine scan the folder of pod db
  - delete pod db
  - run until data is not staged
breaks: operations-in-order
