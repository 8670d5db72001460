# kubernetes#116886. A volume fails again and again for one pod, which leaves, and then once for the
# next. No timer of ours outlives the first pod, as the settle between them checks. The simulator
# has no delays; the engine's test a_later_pod_does_not_inherit_a_backoff has.
version: 1
world:
  version: 1
  name: hand-over
  pods:
    old: {writes: [data]}
    new: {writes: [data]}
  volumes:
    data: {kind: csi}
steps:
  - create pod old
  - fail trying to call NodeStageVolume to stage data
  - fail trying to call NodeStageVolume to stage data
  - fail trying to call NodeStageVolume to stage data
  - let the engine stage data
  - expect data is failing
  - delete pod old
  - settle
  - expect old is gone and data is not staged
  - create pod new
  - let the engine prepare the folder of pod new
  - expect data is not failing
  - fail trying to call NodeStageVolume to stage data
  - settle
  - expect new is running
