# Both records of a volume that is not attached are lost, so nothing says which it is. It stays
# staged, and is reported, until a pod names it.
version: 1
world:
  version: 1
  name: stuck-nothing-names-the-volume
  pods:
    db: {start: inherited, writes: [data]}
    next: {writes: [data]}
  volumes:
    data: {kind: csi}
steps:
  - empty the record of data in pod db
  - delete the record of the staging of data
  - delete pod db
  - restart
  - settle
  - expect db is gone and data is staged
  - create pod next
  - settle
  - delete pod next
  - settle
  - expect data is not held
