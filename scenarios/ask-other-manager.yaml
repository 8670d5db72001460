# The API server has dropped the pod, and no container runs. But the manager's watch lags: it still
# calls the volume ready, and would start containers on a bare directory.
version: 1
world: clean-beside
without: [ask-other-manager]
steps:
  - delete pod db
  - stop the containers of db
  - start the cleaner
  - let the cleaner call NodeUnpublishVolume to tear down data for pod db
breaks: ready-means-right-store
