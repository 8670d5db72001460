# k3s#3264. Cleanup has dealt with the pods' mounts while a network volume is still staged, and
# deleting the rest would erase it. We have no uninstall script, so this is the nearest case: the
# last pod has gone and the unstage fails. We leave the staging folder as it is until a retry works.
version: 1
world:
  version: 1
  name: staged
  pods:
    db: {start: running, writes: [data]}
  volumes:
    data: {kind: csi}
steps:
  - delete pod db
  - fail trying to call NodeUnstageVolume to unstage data
  - let the engine unstage data
  - run until db is gone
  - expect data is staged
  - settle
  - expect data is not staged
