# The manager has dropped the pod, and its set-up goes on. The cleaner finds files where it expects
# none. Were they quarantined as strays, the mount that follows would go with them.
version: 1
world: clean-short-life
steps:
  - create pod job
  - let the engine prepare the folder of pod job
  - delete pod job
  - tell the engine of pod job
  - start the cleaner
  - let the cleaner confirm that pod job is gone for good
  - let the cleaner scan the folder of pod job
  - let the engine write a record to set up data for pod job
  - let the cleaner remove a tree to remove the folder of pod job
  - let the cleaner remove a tree to remove the folder of pod job
  - let the engine call NodePublishVolume to set up data for pod job
  - let the cleaner remove the folder of pod job
  - expect data is mounted for job and the quarantine is not used
  - settle
  - expect job is gone and data is not held
