version: 1
name: half-undone-local
about: A kubelet was killed after it removed a pod's mount of one local volume and link to another
pods:
  orphan: {start: orphaned, writes: [data, raw]}
volumes:
  data: {kind: local-disk, with: [half-undone]}
  raw: {kind: local-block, with: [half-undone]}
crashes: {kinds: [restart], budget: 1}
reduction: bookkeeping-first
reach:
  - a crash when data is staged and data is not mounted for orphan
  - orphan is gone and data is not staged and raw is not mounted for orphan
