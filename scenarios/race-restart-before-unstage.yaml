# kubernetes#121937. The process dies after the pod's mount is gone and before the unstage, so no
# pod folder leads to the staged volume. We find it by its staging folder, and unstage it before we
# let it go. A later pod gets a mount of its own.
version: 1
world:
  version: 1
  name: hand-over
  pods:
    old: {start: running, writes: [data]}
    new: {writes: [data]}
  volumes:
    data: {kind: csi-attached}
steps:
  - delete pod old
  - let the engine tear down data for pod old
  - restart
  - let the engine report the volumes in use
  - expect data is staged and data is in use
  - settle
  - expect old is gone and data is not staged and data is not attached
  - create pod new
  - settle
  - expect new is running and data is staged
