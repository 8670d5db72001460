# kubernetes#117513. A pod is replaced while the node is off. Its folders outlive the mounts, and a
# bind of the empty staging directory would put the new pod's data on the root disk. We stage again
# first.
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
  - cut the power
  - delete pod old
  - create pod new
  - let the engine prepare the folder of pod new
  - let the engine call NodePublishVolume to set up data for pod new
  - expect data is staged
  - settle
  - expect old is gone and new is running
