# A create is only accepted. A claim that is bound at once may be bound to a volume that ends in
# `error`.
version: 1
world: provision-create
without: [await-available]
steps:
  - create the claim
  - Kubernetes binds the PersistentVolume
breaks: ready-means-right-store
