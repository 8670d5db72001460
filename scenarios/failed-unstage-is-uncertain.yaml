# An unstage times out and then happens, and the pod comes back. An engine that still counts the
# volume as staged publishes an empty directory.
version: 1
world: pod-returns
without: [failed-unstage-is-uncertain]
steps:
  - delete pod db
  - run until db is not running
  - time out trying to call NodeUnstageVolume to unstage data
  - create pod db
  - land the late NodeUnstageVolume for the staging of data
  - let the engine call NodePublishVolume to set up data for pod db
breaks: operations-in-order
