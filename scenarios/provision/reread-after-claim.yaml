# The phase `Released` is left from an earlier claim. The new claim is bound and deleted between the
# provisioner's two reads, so it acts on a policy from before that claim's data.
version: 1
world: provision-heir
without: [reread-after-claim]
steps:
  - delete the claim
  - give the volume to an heir
  - the provisioner asks to read PersistentVolume pvc-1
  - Kubernetes binds the PersistentVolume
  - delete the heir
  - the provisioner asks to delete volume volume-0
breaks: data-survives
