# The API server has dropped the pod, and no container runs. But the manager's watch lags: it still
# calls the volume ready, and would start containers on a bare directory.
version: 1
world: clean-killed
without: [ask-other-manager]
steps:
  - delete pod web
  - stop the containers of web
  - start the cleaner
  - let the cleaner unmount to tear down cache for pod web
breaks: ready-means-right-store
