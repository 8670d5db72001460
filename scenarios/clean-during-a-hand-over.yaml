# When the cleaner lists the pods, none wants the staged volume. Then one arrives, and the manager
# gives it that staging.
version: 1
world:
  version: 1
  name: clean-hand-over
  cleaner: beside
  pods:
    old: {start: running, writes: [data]}
    new: {writes: [data]}
  volumes:
    data: {kind: csi}
without: [spare-shared-volumes]
steps:
  - delete pod old
  - let the engine remove the folder of pod old
  - start the cleaner
  - let the cleaner list the pods
  - create pod new
  - run until data is mounted for new
  - let the cleaner call NodeUnstageVolume to unstage data
breaks: operations-in-order
