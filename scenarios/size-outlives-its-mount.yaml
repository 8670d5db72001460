# A grown disk is being unstaged when its pod returns, and its device name passes to a smaller disk.
# What was measured on the first must not be reported for the second.
version: 1
world:
  version: 1
  name: size-outlives-its-mount
  pods:
    db: {source: files, start: running, writes: [data]}
  volumes:
    data: {kind: local-disk, with: [sized], becomes: local-disk}
steps:
  - enlarge the disk of data
  - change volume data
  - let the engine size data
  - delete pod db
  - run until data is not staged
  - create pod db
  - tell the engine of pod db
  - swap /dev/data with a disk that holds raw data
  - settle
  - expect data is failing
