# A released PersistentVolume is spared for its new claim, which is then deleted before it is bound.
# The PersistentVolume does not change, and a watch that starts again never tells of the claim. So
# the provisioner has to keep looking.
version: 1
world: provision-heir
steps:
  - delete the claim
  - give the volume to an heir
  - the provisioner asks to read claim default/heir
  - delete the heir
  - settle
