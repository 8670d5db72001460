# The disk shows that a volume is staged, but not whether it is attached. Only the node's status
# says that, with the device path. An engine that reads "unknown" as "not attachable" drops the
# volume from volumesInUse before it is unstaged.
version: 1
world: csi-attached
without: [wait-for-device-paths]
steps:
  - create pod db
  - run until data is staged
  - delete pod db
  - restart
  - run until data is not in use
breaks: in-use-while-mounted
