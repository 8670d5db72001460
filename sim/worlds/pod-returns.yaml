version: 1
name: pod-returns
about: A pod is deleted and comes back while the controller is detaching its volume
pods:
  db: {start: running, writes: [data]}
volumes:
  data: {kind: csi-attached}
user:
  - [delete pod db, create pod db]
faults: {kinds: [timeout], budget: 1}
reach:
  - db is not deleted and data is in use and data is not attached
