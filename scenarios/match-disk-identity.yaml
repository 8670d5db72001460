# The intent to format a blank disk is recorded, and the engine is killed. The device name then
# passes to a disk with data, for which that intent must not hold.
version: 1
world: local-disk
without: [match-disk-identity]
steps:
  - create pod db
  - let the engine rename a file to stage data
  - restart
  - swap /dev/data with a disk that holds raw data
  - run until data is formatted
breaks: no-format-over-data
