# kubernetes#31272. An NFS server dies, and even the forced unmount never returns. Only that pod is
# stuck: another starts and stops as usual.
version: 1
world:
  version: 1
  name: dead-server
  pods:
    db: {start: running, writes: [share]}
    web: {reads: [token]}
  volumes:
    share: {kind: nfs}
    token: {kind: secret}
steps:
  - kill the mounts of share
  - delete pod db
  - hang trying to force an unmount to tear down share for pod db
  - create pod web
  - settle
  - expect web is running
  - delete pod web
  - settle
  - expect web is gone and share is mounted for db
