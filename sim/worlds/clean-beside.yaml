version: 1
name: clean-beside
about: A cleaner and the manager both remove what a deleted pod has left, its record damaged or not
cleaner: beside
pods:
  db: {start: running, writes: [data]}
volumes:
  data: {kind: csi}
user:
  - [delete pod db]
faults: {kinds: [damaged-record], budget: 1}
reach:
  - the folder of pod db is cleaned away and data is staged
  - the cleaner is at work and data is not mounted for db and db is not gone
