version: 1
name: local-block
about: A raw device, linked, bound and pinned by a loop device
pods:
  db: {source: files, writes: [raw]}
volumes:
  raw: {kind: local-block}
user:
  - [create pod db, delete pod db]
crashes: {kinds: [restart, reboot, power-cut], budget: unlimited}
faults: {kinds: [failure, device-rename], budget: 1}
reach:
  - a crash when raw is mounted for db and db is not ready
