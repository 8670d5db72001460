version: 1
name: lost-records
about: A volume that is not attached loses its staging's record, its pod's, or both
pods:
  db: {source: files, start: running, writes: [data]}
volumes:
  data: {kind: csi}
user:
  - [delete pod db, create pod db]
crashes: {kinds: [restart], budget: 1}
faults: {kinds: [damaged-record, missing-record], budget: 2}
reach:
  - db is gone and data is staged
  - db is gone and data is not held
