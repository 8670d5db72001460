# A stage times out, and the driver finishes it later. An engine that takes the timeout for a
# refusal removes the record, and nothing says any more what to undo.
version: 1
world: csi-staged
without: [timeout-is-uncertain]
steps:
  - create pod db
  - time out trying to call NodeStageVolume to stage data
  - let the engine remove a file to stage data
  - land the late NodeStageVolume for the staging of data
breaks: effects-rediscoverable
