version: 1
name: no-growth
about: A claim is enlarged, and its driver does not expand volumes on nodes
pods:
  db: {start: running, writes: [data]}
volumes:
  data: {kind: csi, with: [sized, no-expansion], becomes: csi}
user:
  - [change volume data]
crashes: {kinds: [restart], budget: unlimited}
reach:
  - a crash when db is running and data is not resized
