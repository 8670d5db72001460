# The volume is deleted while its PersistentVolume is still `Bound`. Until Kubernetes has released
# it, its owner may yet change the policy to `Retain`.
version: 1
world: provision-delete
without: [await-release]
steps:
  - delete the claim
  - the node detaches the volume
  - delete the PersistentVolume
  - the provisioner asks to delete volume volume-0
breaks: data-survives
