# A pod's CSI record is lost, and its manifest then names another volume for the same slot. Writing
# the record first would put the new name on the old mount, and the publish would fail for good.
version: 1
world:
  version: 1
  name: lost-record-of-another-volume
  pods:
    db: {source: files, start: running, writes: [data]}
  volumes:
    data: {kind: csi, becomes: csi}
steps:
  - empty the record of data in pod db
  - change volume data
  - restart
  - let the engine call NodePublishVolume to set up data for pod db
  - settle
  - expect db is running and db is ready
