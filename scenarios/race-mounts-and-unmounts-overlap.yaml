# kubernetes#109047. Two pods leave a shared volume as a third arrives. One unpublish has failed and
# is idle, while the other is under way. We hold the new pod's publish back for the busy one, and
# all three get done.
version: 1
world:
  version: 1
  name: busy-volume
  pods:
    a: {start: running, writes: [data]}
    b: {start: running, writes: [data]}
    c: {writes: [data]}
  volumes:
    data: {kind: csi}
steps:
  - delete pod a
  - fail trying to call NodeUnpublishVolume to tear down data for pod a
  - let the engine tear down data for pod a
  - delete pod b
  - let the engine remove a tree to tear down data for pod b
  - create pod c
  - tell the engine of pod c
  - settle
  - expect a is gone and b is gone and c is running
