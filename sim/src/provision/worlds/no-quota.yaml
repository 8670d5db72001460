version: 1
name: provision-no-quota
about: A project at its quota gives a warning and no volume
claim: {with: [no-quota]}
user: [[create the claim, delete the claim]]
crashes: unlimited
faults: {kinds: [failed-call, lost-reply], budget: unlimited}
reach: [the provisioner has warned of a blocker]
