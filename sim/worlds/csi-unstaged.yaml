version: 1
name: csi-unstaged
about: An attached volume whose driver only publishes
pods:
  db: {writes: [data]}
volumes:
  data: {kind: csi-attached, with: [no-staging]}
user:
  - [create pod db, delete pod db]
crashes: {kinds: [restart], budget: 1}
reduction: bookkeeping-first
reach:
  - a crash when db is running and data is not staged
  - a late call is pending and db is deleted
