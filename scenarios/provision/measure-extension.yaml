# An extension is only accepted. The cloud may have no room, and then leaves the volume at its old
# size without a word.
version: 1
world: provision-extend
without: [measure-extension]
steps:
  - grow the claim
  - the provisioner asks to raise the capacity of pvc-1
breaks: size-is-honest
