version: 1
name: clean-arrival
about: A pod from a file arrives while a cleaner looks at its folder and its staged volume
cleaner: beside
pods:
  db: {source: files, writes: [data]}
volumes:
  data: {kind: csi}
user:
  - [create pod db]
reach:
  - the cleaner is at work and data is staged and data is not mounted for db
  - the cleaner is at work and db is running
