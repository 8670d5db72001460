# A block volume's only record is lost, its name passes to another volume, and the power fails. Nothing
# names the first volume any more, so what its driver still counts is the fault's doing. The engine
# removes all that it knows of, though it was killed before the new record was synced.
version: 1
world:
  version: 1
  name: lost-record-is-replaced-and-removed
  pods:
    db: {start: running, writes: [raw]}
  volumes:
    raw: {kind: csi-block, becomes: csi-block}
steps:
  - change volume raw
  - delete the record of the staging of raw
  - cut the power
  - let the engine rename a file to stage raw
  - restart
  - delete pod db
  - settle
  - expect db is gone and raw is not staged
