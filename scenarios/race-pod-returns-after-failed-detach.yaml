# kubernetes#88565. A detach fails, which leaves the volume attached but missing from
# volumesAttached, and the pod comes back. Only the controller can list it again, and the simulated
# one does. Until then we claim the volume and do not stage it.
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
  - fail to detach data
  - tell the engine what is attached
  - create pod db
  - let the engine report the volumes in use
  - run until data is in use
  - expect data is attached and data is not staged
  - let the controller relist data
  - settle
  - expect db is running
