# kubernetes#106710. An unmount keeps failing, and the controller detaches the volume by force. The
# node cannot prevent that. We keep it in use for as long as it is mounted, and clear the dead
# mounts away afterwards.
version: 1
world:
  version: 1
  name: attached
  pods:
    db: {start: running, writes: [data]}
  volumes:
    data: {kind: csi-attached}
steps:
  - delete pod db
  - fail trying to call NodeUnpublishVolume to tear down data for pod db
  - fail trying to call NodeUnpublishVolume to tear down data for pod db
  - let the controller unlist data
  - expect data is mounted for db and data is in use and data is attached
  - force the detach of data
  - expect data is staged and data is in use and data is not attached
  - settle
  - expect db is gone and data is not staged and data is not in use and data is not attached
