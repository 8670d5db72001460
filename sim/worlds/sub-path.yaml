version: 1
name: sub-path
about: A directory of a CSI volume, bound as a subPath
pods:
  db: {source: files, writes: [data]}
volumes:
  data: {kind: csi, with: [sub-path, fs-group]}
user:
  - [create pod db, delete pod db]
crashes: {kinds: [restart], budget: unlimited}
reach:
  - a crash when db is running
