version: 1
name: republish-shared
about: One pod leaves a volume that is published again and again for another
pods:
  old: {source: files, start: running, writes: [data]}
  web: {source: files, start: running, writes: [data]}
volumes:
  data: {kind: csi, with: [republish]}
user:
  - [delete pod old]
crashes: {kinds: [restart], budget: 1}
faults: {kinds: [refusal], budget: 1}
reduction: bookkeeping-first
reach:
  - old is gone and web is running
  - web is running and data is failing
