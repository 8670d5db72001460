version: 1
name: provision-neighbours
about: The cloud ignores filters, and holds other people's and clusters' volumes
claim: {with: [neighbours]}
user: [[create the claim, delete the claim]]
crashes: unlimited
reach: [a volume has neither claim nor PersistentVolume, all is gone]
