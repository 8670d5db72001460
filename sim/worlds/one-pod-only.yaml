version: 1
name: one-pod-only
about: Two pods want a volume that only one may hold
pods:
  first: {source: files, start: running, writes: [data]}
  second: {source: files, writes: [data]}
volumes:
  data: {kind: csi, with: [one-pod-only]}
user:
  - [create pod second, delete pod first]
crashes: {kinds: [restart], budget: 1}
reduction: bookkeeping-first
reach:
  - first is running and data is failing
  - second is running
