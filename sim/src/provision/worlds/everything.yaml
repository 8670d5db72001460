version: 1
name: provision-everything
about: Two provisioners see a claim through its whole life
claim: {}
provisioners: 2
user: [[create the claim, delete the claim]]
reach: [there is a duplicate, all is gone]
