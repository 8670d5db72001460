# One pod leaves a shared volume as another arrives. A CSI driver may be given only one such call at
# a time.
version: 1
world: shared-volume
without: [exclude-operations]
steps:
  - create pod new
  - let the engine rename a file to set up data for pod new
  - delete pod old
  - let the engine list mounts to tear down data for pod old
  - let the engine sync to set up data for pod new
breaks: operations-in-order
