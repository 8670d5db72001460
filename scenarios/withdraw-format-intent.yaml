# A pod is deleted before its disk is formatted, and someone puts the disk to other use. The intent
# to format must go with the volume, or it licenses a later mkfs over that data.
version: 1
world: local-disk
without: [withdraw-format-intent]
steps:
  - create pod db
  - fail trying to format the disk to stage data
  - delete pod db
  - write raw data to /dev/data
  - create pod db
  - settle
breaks: no-format-over-data
