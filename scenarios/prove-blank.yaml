# A filesystem with a damaged superblock has no signature, just like a new disk. Only a disk that
# reads as zeros may be formatted.
version: 1
world: refused-disks
without: [prove-blank]
steps:
  - create pod db
  - run until damaged is formatted
breaks: no-format-over-data
