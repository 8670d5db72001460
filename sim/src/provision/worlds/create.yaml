version: 1
name: provision-create
about: A claim is made and deleted, whichever call is lost or late
claim: {}
user: [[create the claim, delete the claim]]
crashes: unlimited
faults: {kinds: [failed-call, lost-reply, late-call, cloud-failure], budget: 2}
reach:
  - there is a duplicate
  - a volume has neither claim nor PersistentVolume
  - a volume is in error
  - all is gone
