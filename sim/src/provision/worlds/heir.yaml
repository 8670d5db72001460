version: 1
name: provision-heir
about: A retained volume is given to a new claim, which grows and is deleted
claim: {with: [retain]}
start: [create the claim]
user:
  - [delete the claim, give the volume to an heir, delete the heir]
  - [grow the claim]
  - [retain the volume, delete the PersistentVolume]
crashes: unlimited
faults: {kinds: [failed-call, lost-reply, late-call, cloud-failure], budget: 1}
reach: [the heir is bound, all is gone]
