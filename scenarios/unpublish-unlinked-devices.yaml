# A kubelet removes a pod's link to a device first, and is killed. Nothing in the pod's folder says
# that the device is still published, so the volume's own folder must be read before it is unstaged.
version: 1
world: half-undone
without: [unpublish-unlinked-devices]
steps:
  - run until raw is not staged
breaks: operations-in-order
