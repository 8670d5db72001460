version: 1
name: cinder-growth
about: A Cinder volume is extended, and its claim enlarged, in either order
pods:
  db: {start: running, writes: [data]}
volumes:
  data: {kind: cinder, with: [sized], becomes: cinder}
user:
  - [change volume data]
  - [enlarge the disk of data]
crashes: {kinds: [restart], budget: 1}
faults: {kinds: [cloud-failure], budget: 1}
reach:
  - a crash when data is grown and data is not resized
  - data is resized
