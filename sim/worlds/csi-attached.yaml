version: 1
name: csi-attached
about: A CSI volume that the controller attaches, with a restart at any point
pods:
  db: {writes: [data]}
volumes:
  data: {kind: csi-attached}
user:
  - [create pod db, delete pod db]
crashes: {kinds: [restart], budget: unlimited}
reach:
  - a crash when data is staged and data is not mounted for db and db is not deleted
  - a crash when data is staged and data is not mounted for db and db is deleted
  - a late call is pending and db is deleted
