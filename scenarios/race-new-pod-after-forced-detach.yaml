# kubernetes#106710. After a detach by force, a new pod asks for the volume while its dead mount is
# still staged. We saw it leave volumesAttached, so we wait for the attach and stage it again.
# Containers do not start on a dead mount.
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
  - tell the engine what is attached
  - create pod new
  - let the engine prepare the folder of pod new
  - expect data is staged and data is not attached and data is not mounted for new
  - let the engine call NodeStageVolume to stage data
  - expect data is attached and data is not mounted for new
  - settle
  - expect old is gone and new is running
