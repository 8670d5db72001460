# kubernetes#105323. Two volumes are staged from one store, so each looks like a user of the other
# in the mount table. We count pods instead, and each is unstaged when its own has gone. A local
# disk stands in for the report's share.
version: 1
world:
  version: 1
  name: one-store
  pods:
    a: {start: running, writes: [first]}
    b: {start: running, writes: [second]}
  volumes:
    first: {kind: local-disk, store: common}
    second: {kind: local-disk, store: common}
steps:
  - expect first is staged and second is staged
  - delete pod a
  - settle
  - expect first is not staged and second is staged and b is running
  - delete pod b
  - settle
  - expect second is not staged and b is gone
