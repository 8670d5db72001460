# kubernetes#140376. A filesystem has lost its primary superblock, as when fsck is killed, and shows
# no signature. It does not read as zeros either, so we refuse it and leave it for repair.
version: 1
world:
  version: 1
  name: damaged-disk
  pods:
    db: {writes: [data]}
  volumes:
    data: {kind: local-disk, with: [damaged-superblock]}
steps:
  - create pod db
  - settle
  - expect data is failing and data is not formatted and db is not ready
