version: 1
name: provision-retain
about: A volume is retained, and a late call brings its PersistentVolume back
claim: {}
user: [[create the claim, retain the volume, delete the claim, delete the PersistentVolume]]
crashes: unlimited
faults: {kinds: [late-call], budget: 1}
reach:
  - a retained volume has no PersistentVolume
  - a late PersistentVolume names a retained volume
