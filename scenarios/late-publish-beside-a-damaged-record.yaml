# A publish is under way when the engine is killed, and its record is emptied. The scan sees no mount
# point yet, but must not take the folder for one that no driver was told of.
version: 1
world:
  version: 1
  name: late-publish-beside-a-damaged-record
  pods:
    db: {source: files, writes: [data]}
  volumes:
    data: {kind: csi}
steps:
  - create pod db
  - restart while trying to call NodePublishVolume to set up data for pod db
  - empty the record of data in pod db
  - let the engine scan the folder of pod db
  - land the late NodePublishVolume for data in pod db
  - settle
  - expect db is running
