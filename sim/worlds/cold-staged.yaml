version: 1
name: cold-staged
about: From a cold start, two pods come and go on a staged volume and scratch space in memory
pods:
  writer: {source: files, writes: [data]}
  reader: {source: files, reads: [data], writes: [cache]}
volumes:
  data: {kind: csi}
  cache: {kind: memory}
user:
  - [create pod writer, create pod reader, delete pod writer, delete pod reader]
crashes: {kinds: [restart], budget: 1}
faults: {kinds: [timeout], budget: 1}
reduction: bookkeeping-first
reach:
  - a crash when writer is running and reader is running
  - a late call is pending and writer is deleted
  - writer is gone and reader is running
