# kubernetes#113979. The process restarts while a pod that is marked for deletion still runs. We ask
# the runtime, and keep the volume until the containers have stopped.
version: 1
world:
  version: 1
  name: attached
  pods:
    db: {start: running, writes: [data]}
  volumes:
    data: {kind: csi-attached}
steps:
  - mark pod db for deletion
  - restart
  - let the engine confirm that pod db has stopped
  - expect db is running and data is mounted for db and data is in use
  - settle
  - expect db is gone and data is not staged and data is not in use and data is not attached
