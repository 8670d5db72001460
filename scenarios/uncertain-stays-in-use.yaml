# A pod is deleted while the driver stages its volume. No pod wants the volume, and no stage has
# been confirmed, yet it is mounted and must stay in volumesInUse.
version: 1
world: csi-attached
without: [uncertain-stays-in-use]
steps:
  - create pod db
  - run until data is staged
  - delete pod db
  - run until data is not in use
breaks: in-use-while-mounted
