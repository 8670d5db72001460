# The engine is killed with the intent to format written but not yet renamed into place, and the pod is
# deleted. The draft must go with the volume.
version: 1
world:
  version: 1
  name: draft-of-a-format-intent
  pods:
    db: {source: files, writes: [data]}
  volumes:
    data: {kind: local-disk, with: [blank]}
steps:
  - create pod db
  - let the engine write a record to stage data
  - delete pod db
  - restart
  - settle
  - expect db is gone and data is not formatted
