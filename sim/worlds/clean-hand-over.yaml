version: 1
name: clean-hand-over
about: A pod arrives, and leaves again, while a cleaner looks at its staged volume
cleaner: beside
pods:
  db: {writes: [data]}
volumes:
  data: {kind: csi}
user:
  - [create pod db, delete pod db]
reach:
  - the cleaner is at work and data is staged and data is not mounted for db
  - the folder of pod db is cleaned away
