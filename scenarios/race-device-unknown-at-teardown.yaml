# kubernetes#54108. A pod with a raw device is deleted across a restart, so nothing says any more
# which device it had. We undo the loop device and the bind by their paths under the root. A local
# disk stands in for the report's FC or iSCSI one.
version: 1
world:
  version: 1
  name: raw-device
  pods:
    db: {start: running, writes: [raw]}
  volumes:
    raw: {kind: local-block}
steps:
  - delete pod db
  - restart
  - expect raw is mounted for db
  - settle
  - expect db is gone and raw is not mounted for db
