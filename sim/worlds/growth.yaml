version: 1
name: growth
about: A disk with an fsGroup, whose capacity is raised before or after its device grows
pods:
  db: {source: files, writes: [data]}
volumes:
  data: {kind: local-disk, with: [sized, fs-group], becomes: local-disk}
user:
  - [create pod db, change volume data, delete pod db]
  - [enlarge the disk of data]
crashes: {kinds: [restart, reboot], budget: unlimited}
faults: {kinds: [partial-failure], budget: 1}
reach:
  - a crash when data is grown and db is running
