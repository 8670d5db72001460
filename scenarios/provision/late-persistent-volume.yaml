# A request to create the PersistentVolume lands after its twin was used, retained and deleted. It
# has the class's policy, `Delete`, and Kubernetes releases it at once.
version: 1
world: provision-retain
without: [disown-retained]
steps:
  - create the claim
  - the provisioner's call to create PersistentVolume pvc-1 for volume volume-0 is delayed
  - Kubernetes binds the PersistentVolume
  - retain the volume
  - settle
  - delete the claim
  - delete the PersistentVolume
  - settle
  - the late call to create PersistentVolume pvc-1 for volume volume-0 lands
  - settle
breaks: data-survives
