version: 1
name: clean-block-beside
about: A cleaner leaves a deleted pod's raw device to the manager that runs
cleaner: beside
pods:
  db: {start: running, writes: [data]}
volumes:
  data: {kind: local-block}
user:
  - [delete pod db]
reach:
  - the cleaner is at work and db is deleted and db is not running and data is mounted for db
