# kubernetes#100182. NodeUnstageVolume times out and takes effect anyway, and another pod asks for
# the volume. We stage it again before we publish.
version: 1
world:
  version: 1
  name: hand-over
  pods:
    old: {start: running, writes: [data]}
    new: {writes: [data]}
  volumes:
    data: {kind: csi}
steps:
  - delete pod old
  - time out trying to call NodeUnstageVolume to unstage data
  - land the late NodeUnstageVolume for the staging of data
  - create pod new
  - tell the engine of pod new
  - let the engine call NodePublishVolume to set up data for pod new
  - expect data is staged
  - settle
  - expect old is gone and new is running
