version: 1
name: csi-damaged
about: An attached volume whose records are emptied or littered while its pod runs
pods:
  db: {start: running, writes: [data]}
volumes:
  data: {kind: csi-attached}
user:
  - [delete pod db]
crashes: {kinds: [restart, reboot], budget: 1}
faults: {kinds: [damaged-record, stray-file, dead-mount], budget: 1}
reach:
  - the quarantine is used
  - db is gone and data is not attached
