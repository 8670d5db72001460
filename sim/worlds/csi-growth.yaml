version: 1
name: csi-growth
about: A claim is enlarged, and the driver expands the volume while its pod comes and goes
pods:
  db: {writes: [data]}
volumes:
  data: {kind: csi, with: [sized], becomes: csi}
user:
  - [create pod db, delete pod db]
  - [change volume data]
crashes: {kinds: [restart], budget: 1}
faults: {kinds: [refusal, timeout], budget: 1}
reduction: bookkeeping-first
reach:
  - a crash when data is grown and data is not resized and db is running
  - a late call is pending and db is running
  - data is resized
