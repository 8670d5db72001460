# kubernetes#72257. An orphan's volumes are gone, but its folder still holds a bind of a directory
# on the root's own filesystem, which a device number does not give away. A stray bind stands in for
# the report's subPath. We unmount it, and delete nothing behind it.
version: 1
world:
  version: 1
  name: left-bind
  pods:
    db: {start: running, writes: [data]}
  volumes:
    data: {kind: local-directory}
steps:
  - delete pod db
  - let the engine tear down data for pod db
  - restart
  - bind a directory of data at pods/db/stray
  - settle
  - expect db is gone and the quarantine is not used
