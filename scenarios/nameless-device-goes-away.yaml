# A block volume's name passes to another volume, and the old one's record is lost while its unstage
# is still under way. The driver refuses the new one at first. Nothing can unstage a volume without
# a name, so the engine must keep asking.
version: 1
world: csi-block-renamed
steps:
  - change volume raw
  - restart while trying to call NodeUnstageVolume to unstage raw
  - empty the record of the staging of raw
  - run until raw is failing
  - land the late NodeUnstageVolume for the staging of raw
  - settle
  - expect db is running
