# The provisioner is killed between making the PersistentVolume and marking its volume as taken. The
# volume is used and retained. Once its PersistentVolume has gone, it looks like a stray.
version: 1
world: provision-retain
without: [disown-retained]
steps:
  - create the claim
  - Kubernetes binds the PersistentVolume
  - retain the volume
  - delete the claim
  - delete the PersistentVolume
  - the provisioner restarts
  - the provisioner asks to delete volume volume-0
breaks: data-survives
