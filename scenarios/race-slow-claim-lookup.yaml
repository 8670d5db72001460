# kubernetes#112209. One pod's claim is slow to arrive, as when hundreds share a throttled client.
# Here it never does, and we start a pod without claims all the same.
version: 1
world:
  version: 1
  name: slow-claim
  pods:
    db: {writes: [data]}
    web: {source: files, reads: [token]}
  volumes:
    data: {kind: csi}
    token: {kind: secret}
steps:
  - create pod db
  - tell the engine of pod db without its claims
  - take the API server away for good
  - create pod web
  - settle
  - expect web is running and db is not ready and data is failing
