# kubernetes#101911. A pod is deleted with a set-up under way, whose vol_data.json a sweep could
# take from under it. We let the set-up end, tear down, and only then remove the folder.
version: 1
world:
  version: 1
  name: staged
  pods:
    db: {writes: [data]}
  volumes:
    data: {kind: csi}
steps:
  - create pod db
  - let the engine rename a file to set up data for pod db
  - delete pod db
  - let the engine confirm that pod db has stopped
  - let the engine call NodePublishVolume to set up data for pod db
  - expect data is mounted for db
  - settle
  - expect db is gone and data is not staged
