# kubernetes#142243. A disk with data cannot be read during the probe, and works again a moment
# later, in time for a mkfs. We give up that attempt, and the next one finds the filesystem.
version: 1
world:
  version: 1
  name: flaky-disk
  pods:
    db: {writes: [data]}
  volumes:
    data: {kind: local-disk}
steps:
  - create pod db
  - fail trying to probe the disk to stage data
  - let the engine stage data
  - expect data is failing and data is not staged
  - settle
  - expect db is running and data is not failing
