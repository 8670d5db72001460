version: 1
name: cinder-stale-link
about: A Cinder volume returns under another name, while its old link leads to a stranger's disk
pods:
  db: {source: files, start: running, writes: [data]}
volumes:
  data: {kind: cinder}
user:
  - [delete pod db, create pod db]
faults: {kinds: [stale-link], budget: 1}
reach:
  - data is not attached and db is not deleted
