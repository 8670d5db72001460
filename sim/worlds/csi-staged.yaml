version: 1
name: csi-staged
about: A CSI volume that is staged and published, with calls that fail or land late
pods:
  db: {source: files, writes: [data]}
volumes:
  data: {kind: csi}
user:
  - [create pod db, delete pod db]
crashes: {kinds: [restart, reboot, power-cut], budget: unlimited}
faults: {kinds: [failure, partial-failure, timeout], budget: 1}
reach:
  - a crash when data is staged and data is not mounted for db
  - a crash when a late call is pending and db is deleted
