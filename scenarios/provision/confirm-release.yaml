# A retained PersistentVolume is pointed at a new claim, with the policy `Delete`. Until Kubernetes
# binds the two, its phase is still `Released`, from the claim before.
version: 1
world: provision-heir
without: [confirm-release]
steps:
  - delete the claim
  - give the volume to an heir
  - the provisioner asks to delete volume volume-0
breaks: data-survives
