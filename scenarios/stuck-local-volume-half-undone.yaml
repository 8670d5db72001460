# A pod's mount of a local disk, and its link to a local device, are already gone. A kubelet leaks
# the disk's own mount, the device's bind and its loop device.
version: 1
world: half-undone-local
steps:
  - settle
  - expect orphan is gone and data is not staged and raw is not mounted for orphan
