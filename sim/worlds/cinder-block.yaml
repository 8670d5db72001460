version: 1
name: cinder-block
about: A Cinder volume as a raw device
pods:
  db: {source: files, writes: [raw]}
volumes:
  raw: {kind: cinder-block}
user:
  - [create pod db, delete pod db]
crashes: {kinds: [restart, reboot], budget: unlimited}
reach:
  - a crash when raw is mounted for db and db is not ready
  - a crash when raw is attached and db is gone
