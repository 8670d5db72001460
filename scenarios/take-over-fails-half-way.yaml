# With no runtime to ask, the engine puts its record into a kubelet's pod folder, and the sync after
# that fails. The pod is its own from then on, and must go when it is deleted.
version: 1
world:
  version: 1
  name: take-over-fails-half-way
  runtime: absent
  pods:
    db: {start: inherited, writes: [data]}
  volumes:
    data: {kind: local-directory}
steps:
  - let the engine rename a file to prepare the folder of pod db
  - fail trying to sync to prepare the folder of pod db
  - delete pod db
  - settle
  - expect db is gone
