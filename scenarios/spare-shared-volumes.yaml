# The manager is staging a volume for a pod that the cleaner has not heard of. To the cleaner the
# staging has leaked, and it removes the record of a mount that has just been made.
version: 1
world: clean-arrival
without: [spare-shared-volumes]
steps:
  - start the cleaner
  - let the cleaner list the pod folders
  - create pod db
  - let the engine rename a file to stage data
  - let the cleaner call NodeUnstageVolume to unstage data
  - let the engine call NodeStageVolume to stage data
  - let the cleaner remove a file to unstage data
breaks: effects-rediscoverable
