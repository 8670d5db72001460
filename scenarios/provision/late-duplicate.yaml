# A create times out, and a second one makes the claim's volume. The first lands only when the
# claim, its PersistentVolume and that volume have all gone.
version: 1
world: provision-create
steps:
  - create the claim
  - the provisioner's call to create a volume of 1 GiB is delayed
  - Kubernetes binds the PersistentVolume
  - delete the claim
  - settle
  - the late call to create a volume of 1 GiB lands
  - settle
