# kubernetes#82281. A mounted volume's capacity is raised while the node still sees the old device,
# so growing the filesystem succeeds and changes nothing. We report the size that we measure, keep
# trying, and finish once the device is larger.
version: 1
world:
  version: 1
  name: growing-disk
  pods:
    db: {start: running, writes: [data]}
  volumes:
    data: {kind: local-disk, with: [sized], becomes: local-disk}
steps:
  - change volume data
  - let the engine size data
  - expect data is not grown
  - enlarge the disk of data
  - settle
  - expect data is grown and data is not failing and db is running
