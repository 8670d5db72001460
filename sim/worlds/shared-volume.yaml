version: 1
name: shared-volume
about: Two pods share an attached volume, one arriving while the other leaves
pods:
  old: {start: running, writes: [data]}
  new: {writes: [data]}
volumes:
  data: {kind: csi-attached}
user:
  - [delete pod old]
  - [create pod new]
crashes: {kinds: [restart], budget: 1}
faults: {kinds: [refusal, timeout], budget: 1}
reduction: bookkeeping-first
reach:
  - a crash when data is mounted for old and data is mounted for new
  - old is gone and data is not attached and new is not deleted
  - a late call is pending and old is deleted and new is not deleted
