version: 1
name: provision-delete
about: A claim in use and its PersistentVolume are deleted, in either order
claim: {}
start: [create the claim, use the volume]
user: [[delete the claim], [delete the PersistentVolume], [retain the volume], [reset the volume]]
crashes: unlimited
faults: {kinds: [failed-call, lost-reply, late-call, cloud-failure], budget: 2}
reach:
  - a released volume is attached
  - the PersistentVolume is deleted before its claim
  - a retained volume has no PersistentVolume
  - a volume needs a reset
  - all is gone
