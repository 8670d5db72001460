# The claim is deleted while its volume is being made, and the provisioner is killed. No object is
# left that could lead the next provisioner to the volume: only its tags can.
version: 1
world: provision-create
without: [sweep-for-strays]
steps:
  - create the claim
  - the provisioner asks to read claim default/data
  - delete the claim
  - the provisioner asks to create a volume of 1 GiB
  - the provisioner restarts
  - settle
breaks: unwanted-goes-away
