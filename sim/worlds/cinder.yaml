version: 1
name: cinder
about: A blank Cinder volume that the node attaches, formats and detaches itself
pods:
  db: {source: files, writes: [data]}
volumes:
  data: {kind: cinder, with: [blank]}
user:
  - [create pod db, delete pod db]
crashes: {kinds: [restart, reboot, power-cut], budget: unlimited}
reach:
  - a crash when a late call is pending and db is deleted
  - a crash when data is half formatted
  - a crash when data is attached and db is gone
