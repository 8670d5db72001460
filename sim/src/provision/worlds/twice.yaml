version: 1
name: provision-twice
about: Two provisioners serve one claim at once
claim: {}
provisioners: 2
user: [[create the claim]]
crashes: unlimited
reach: [there is a duplicate]
