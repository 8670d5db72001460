version: 1
name: local-disk
about: A blank disk that is formatted, and whose device name may pass to another disk
pods:
  db: {source: files, writes: [data]}
volumes:
  data: {kind: local-disk, with: [blank]}
user:
  - [create pod db, delete pod db, create pod db]
crashes: {kinds: [restart, reboot, power-cut], budget: unlimited}
faults: {kinds: [device-rename, disk-reuse, dead-mount], budget: 1}
reach:
  - a crash when data is half formatted
  - a crash when data is staged and data is not mounted for db
  - data is failing
