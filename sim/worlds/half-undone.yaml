version: 1
name: half-undone
about: A kubelet was killed after it removed a pod's link to a published device
pods:
  orphan: {start: orphaned, writes: [raw]}
  next: {writes: [raw]}
volumes:
  raw: {kind: csi-block, with: [half-undone]}
user:
  - [create pod next]
crashes: {kinds: [restart], budget: 1}
reduction: bookkeeping-first
reach:
  - orphan is gone and raw is not held
  - next is running and raw is not mounted for orphan
