version: 1
name: provision-extend
about: A claim in use grows twice, and the cloud may have no room
claim: {}
start: [create the claim, use the volume]
user: [[grow the claim, grow the claim], [reset the volume]]
crashes: unlimited
faults: {kinds: [failed-call, lost-reply, late-call, cloud-failure], budget: 2}
reach: [the claim has grown, a volume needs a reset, the provisioner has warned of a blocker]
