# The other half of the kubelet's leak: the kill comes after the pod's mount and folder entry are
# gone, and before the unstage. Nothing ever unstages the volume.
version: 1
world: csi-staged
without: [scan-staged-volumes]
steps:
  - create pod db
  - run until db is running
  - delete pod db
  - let the engine tear down data for pod db
  - restart
  - settle
breaks: unwanted-goes-away
