# kubernetes#101791. A pod is deleted while the process is down, and the attempt to work out what it
# had mounted fails. We treat its folder as unknown, keep the volume reserved, and scan again. Here
# a directory cannot be read; in the report it was the mount table.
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
  - stop the containers of db
  - restart
  - fail trying to list a directory to scan the folder of pod db
  - let the engine report the volumes in use
  - expect data is mounted for db and data is in use
  - settle
  - expect db is gone and data is not staged and data is not in use and data is not attached
