version: 1
name: csi-block-attached
about: An attached raw device passes from one pod to another
pods:
  old: {start: running, writes: [raw]}
  new: {writes: [raw]}
volumes:
  raw: {kind: csi-block-attached}
user:
  - [delete pod old, create pod new]
crashes: {kinds: [restart], budget: 1}
reduction: bookkeeping-first
reach:
  - a crash when raw is mounted for old and raw is mounted for new
  - old is gone and raw is not attached and new is not deleted
