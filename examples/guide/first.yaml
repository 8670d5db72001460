# The engine is killed right after staging, and the pod is deleted while it is down.
version: 1
world: csi-staged
steps:
  - create pod db
  - run until data is staged
  - delete pod db
  - restart
  - settle
  - expect data is not staged and db is gone
