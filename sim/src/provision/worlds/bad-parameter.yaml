version: 1
name: provision-bad-parameter
about: A class with an unknown parameter gives a warning and no volume
claim: {with: [bad-parameter]}
user: [[create the claim, delete the claim]]
crashes: unlimited
faults: {kinds: [failed-call], budget: unlimited}
reach: [the provisioner has warned of a blocker]
