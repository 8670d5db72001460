version: 1
name: csi-block-renamed
about: A raw device's name passes to another volume, perhaps while its record is lost
pods:
  db: {source: files, start: running, writes: [raw]}
volumes:
  raw: {kind: csi-block, becomes: csi-block}
user:
  - [change volume raw, delete pod db]
crashes: {kinds: [restart, reboot], budget: 1}
faults: {kinds: [damaged-record, dead-mount], budget: 1}
reach:
  - raw is failing
  - db is gone and raw is not held
