version: 1
name: csi-block-damaged
about: An attached raw device whose one record is lost, so that it may be any volume
pods:
  db: {start: running, writes: [raw]}
volumes:
  raw: {kind: csi-block-attached}
user:
  - [delete pod db]
crashes: {kinds: [restart], budget: 1}
faults: {kinds: [damaged-record], budget: 1}
reach:
  - db is gone and raw is held and raw is in use
  - db is gone and raw is not attached
