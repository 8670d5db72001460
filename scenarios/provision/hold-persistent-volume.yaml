# The PersistentVolume is deleted before the provisioner has seen it released. With no finalizer it
# goes at once, and takes with it the only record that its volume was to be deleted.
version: 1
world: provision-delete
without: [hold-persistent-volume]
steps:
  - delete the claim
  - delete the PersistentVolume
  - settle
breaks: unwanted-goes-away
