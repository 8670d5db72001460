version: 1
name: forced-detach
about: The controller's detach fails, or is made by force, and the pod comes back
pods:
  db: {start: running, writes: [data]}
volumes:
  data: {kind: csi-attached}
user:
  - [delete pod db, create pod db]
crashes: {kinds: [restart], budget: 1}
faults: {kinds: [failed-detach, forced-detach], budget: 1}
reduction: bookkeeping-first
reach:
  - a crash when data is staged and data is not attached
