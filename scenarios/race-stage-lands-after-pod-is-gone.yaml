# kubernetes#82190. NodeStageVolume times out, the pod is deleted, and the driver then finishes the
# job. We assume that it may have, and unstage before we let the volume go.
version: 1
world: csi-attached
steps:
  - create pod db
  - time out trying to call NodeStageVolume to stage data
  - let the engine stage data
  - delete pod db
  - tell the engine of pod db
  - land the late NodeStageVolume for the staging of data
  - expect data is staged and data is in use
  - settle
  - expect db is gone and data is not staged and data is not in use and data is not attached
