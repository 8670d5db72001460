# A block volume's record is lost, and a power cut takes the file on which the driver published it.
# The pod's link is then the last trace of that publication, and must leave another before it goes.
version: 1
world:
  version: 1
  name: publication-lost-in-a-power-cut
  pods:
    old: {source: files, start: running, writes: [raw]}
    new: {source: files, writes: [raw]}
  volumes:
    raw: {kind: csi-block}
steps:
  - empty the record of the staging of raw
  - delete pod old
  - cut the power and lose unsynced names
  - settle
  - expect old is gone and raw is held
  - create pod new
  - settle
  - delete pod new
  - settle
  - expect raw is not held
