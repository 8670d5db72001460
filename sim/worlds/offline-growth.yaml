version: 1
name: offline-growth
about: A driver that will not expand a device under running containers
pods:
  db: {start: running, writes: [raw]}
volumes:
  raw: {kind: csi-block, with: [sized, offline-expansion], becomes: csi-block}
user:
  - [change volume raw]
crashes: {kinds: [restart, reboot], budget: 1}
faults: {kinds: [partial-failure], budget: 1}
reach:
  - db is running and raw is failing and raw is not grown
  - db is running and raw is resized
