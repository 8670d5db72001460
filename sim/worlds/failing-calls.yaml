version: 1
name: failing-calls
about: An attached volume of a pod that goes, while any one effect fails
pods:
  db: {start: running, writes: [data]}
volumes:
  data: {kind: csi-attached}
user:
  - [delete pod db]
crashes: {kinds: [restart, reboot], budget: 1}
faults: {kinds: [failure, partial-failure], budget: 1}
reach:
  - db is gone and data is not attached
