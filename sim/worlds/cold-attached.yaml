version: 1
name: cold-attached
about: From a cold start, two pods come and go on an attached volume and a host path
pods:
  writer: {writes: [data]}
  reader: {reads: [data], writes: [logs]}
volumes:
  data: {kind: csi-attached}
  logs: {kind: host-path}
user:
  - [create pod writer, create pod reader, delete pod writer, delete pod reader]
crashes: {kinds: [restart], budget: 1}
faults: {kinds: [timeout], budget: 1}
reduction: bookkeeping-first
reach:
  - a crash when writer is running and reader is running
  - a late call is pending and writer is deleted
  - writer is gone and reader is running
