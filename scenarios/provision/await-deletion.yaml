# The cloud accepts a delete and then fails at it. If the PersistentVolume has gone by then, nothing
# will ever tell of the volume again.
version: 1
world: provision-delete
without: [await-deletion]
steps:
  - delete the claim
  - delete the PersistentVolume
  - the cloud fails to delete volume-0
  - settle
breaks: unwanted-goes-away
