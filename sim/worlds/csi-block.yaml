version: 1
name: csi-block
about: A raw device that a driver stages and publishes, with calls that fail or land late
pods:
  db: {source: files, writes: [raw]}
volumes:
  raw: {kind: csi-block}
user:
  - [create pod db, delete pod db]
crashes: {kinds: [restart, reboot, power-cut], budget: unlimited}
faults: {kinds: [refusal, timeout], budget: 1}
reach:
  - a crash when raw is staged and raw is not mounted for db
  - a crash when raw is mounted for db and db is not ready
  - a crash when a late call is pending and db is deleted
