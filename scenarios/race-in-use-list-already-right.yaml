# kubernetes#73556. After a restart, volumesInUse already names the volume, so there is nothing to
# change. We take the list as we read it for the acknowledgement, and go on to mount.
version: 1
world:
  version: 1
  name: attached
  pods:
    db: {start: running, writes: [data]}
  volumes:
    data: {kind: csi-attached}
steps:
  - restart
  - expect data is in use and db is not ready
  - settle
  - expect db is ready
