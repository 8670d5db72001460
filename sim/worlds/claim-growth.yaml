version: 1
name: claim-growth
about: A local disk's claim is enlarged, before or after its device grows
pods:
  db: {start: running, writes: [data]}
volumes:
  data: {kind: local-disk, with: [sized], becomes: local-disk}
user:
  - [change volume data]
  - [enlarge the disk of data]
crashes: {kinds: [restart], budget: unlimited}
faults: {kinds: [refusal, partial-failure, outage], budget: 1}
reach:
  - a crash when data is grown and data is not resized
  - data is resized
