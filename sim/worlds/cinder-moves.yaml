version: 1
name: cinder-moves
about: Another instance takes a Cinder volume whenever it is free, and may let it go
pods:
  db: {source: files, writes: [data]}
volumes:
  data: {kind: cinder}
user:
  - [create pod db, delete pod db]
  - [attach data to another instance, detach data from the other instance]
crashes: {kinds: [restart], budget: 1}
reach:
  - data is failing and data is not attached
  - db is running
