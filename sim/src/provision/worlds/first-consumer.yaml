version: 1
name: provision-first-consumer
about: A claim waits for a node; it may be bound elsewhere, or lose its PersistentVolume
claim: {with: [wait-for-first-consumer]}
user: [[create the claim, select a node], [bind the claim elsewhere], [delete the PersistentVolume]]
crashes: unlimited
reach:
  - the claim is bound
  - the claim is bound elsewhere and has a volume
  - the provisioner has warned of a blocker
