# aws-ebs-csi-driver#1224. A device's name comes to stand for another disk. Here that happens twice:
# between our probe and mkfs, and before the retry, which has an intent to format on record. Both
# name the disk that was probed, so we leave the other one alone.
version: 1
world: local-disk
steps:
  - create pod db
  - let the engine rename a file to stage data
  - swap /dev/data with a disk that holds raw data
  - let the engine stage data
  - expect data is failing and data is not formatted
  - swap /dev/data with a disk that holds raw data
  - fail trying to format the disk to stage data
  - swap /dev/data with a disk that holds raw data
  - settle
  - expect data is failing and data is not formatted and db is not ready
