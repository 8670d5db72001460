# kubernetes#71584. An NFS mount and its subPath bind go stale, and the pod is deleted. We unmount
# both without looking inside.
version: 1
world:
  version: 1
  name: stale-export
  pods:
    web: {start: running, writes: [share]}
  volumes:
    share: {kind: nfs, with: [sub-path]}
steps:
  - expect web is running
  - kill the mounts of share
  - delete pod web
  - settle
  - expect web is gone and share is not mounted for web
