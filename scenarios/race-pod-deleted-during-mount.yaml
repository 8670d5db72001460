# kubernetes#32881. A pod is deleted after the driver has mounted its volume, and before the engine
# has heard so. We keep the volume in use through that gap, and then undo the mount.
version: 1
world: csi-attached
steps:
  - create pod db
  - tell the engine that the API server has listed all its pods
  - let the engine call NodeStageVolume to stage data
  - delete pod db
  - tell the engine of pod db
  - expect data is staged and data is in use
  - settle
  - expect db is gone and data is not staged and data is not in use and data is not attached
