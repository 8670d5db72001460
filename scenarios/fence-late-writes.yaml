# A write that empties volumesInUse times out, and the pod comes back. The list still looks right,
# but it must be written again: only a newer write keeps the old one from landing under the mount.
version: 1
world: pod-returns
without: [fence-late-writes]
steps:
  - delete pod db
  - run until db is not running
  - time out trying to write volumesInUse to report the volumes in use
  - create pod db
  - let the engine prepare the folder of pod db
  - run until data is staged
  - land the late write of [] to volumesInUse
breaks: in-use-while-mounted
