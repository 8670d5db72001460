version: 1
name: three-pods
about: Of three running pods, one leaves a shared disk and one leaves an attached volume
pods:
  writer: {start: running, writes: [disk]}
  reader: {start: running, reads: [disk]}
  db: {start: running, writes: [data]}
volumes:
  disk: {kind: local-disk}
  data: {kind: csi-attached}
user:
  - [delete pod writer, delete pod db]
crashes: {kinds: [restart], budget: 1}
faults: {kinds: [timeout], budget: 1}
reduction: bookkeeping-first
reach:
  - a crash when db is gone and data is staged
  - writer is gone and data is not attached and reader is running
