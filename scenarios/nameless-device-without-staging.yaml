# A block volume's record is lost, and its name passes to another volume. The driver does not stage,
# so nothing has confirmed the new name. Taking it on trust would drop the old volume from
# volumesInUse while a pod still has it.
version: 1
world:
  version: 1
  name: nameless-device-without-staging
  pods:
    db: {start: running, writes: [raw]}
  volumes:
    raw: {kind: csi-block-attached, with: [no-staging], becomes: csi-block-attached}
steps:
  - delete the record of the staging of raw
  - change volume raw
  - restart
  - settle
  - expect raw is failing
  - reboot
  - settle
  - expect db is running
