# kubernetes#119273. A volume is detached by force and attached again for a new pod, and the node's
# watch shows neither. The staged mount is dead. We know that nobody wanted the volume for a while,
# so we stage it again anyway.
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
  - fail trying to call NodeUnpublishVolume to tear down data for pod old
  - force the detach of data
  - create pod new
  - let the controller attach data
  - run until new is ready
  - settle
  - expect old is gone and new is running
