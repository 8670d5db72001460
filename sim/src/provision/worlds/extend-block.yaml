version: 1
name: provision-extend-block
about: A block claim grows, and is deleted meanwhile
claim: {with: [block]}
start: [create the claim]
user: [[grow the claim, delete the claim]]
crashes: unlimited
faults: {kinds: [failed-call, lost-reply, late-call, cloud-failure], budget: 1}
reach: [the claim has grown, all is gone]
