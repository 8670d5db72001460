# A blank disk is probed, its pod goes, and someone writes to the disk. An intent to format that
# rested on that probe would license mkfs over their data. So the staging folder, which claims the
# disk, is made before the probe.
version: 1
world: local-disk
steps:
  - create pod db
  - let the engine probe the disk to stage data
  - delete pod db
  - let the engine unstage data
  - run until db is gone
  - write raw data to /dev/data
  - create pod db
  - settle
  - expect data is failing and data is not formatted
