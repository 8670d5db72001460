# A volume changes kind, and both forms share one folder of subPath binds. If the pod were called ready
# before the old form is gone, that teardown would take the new form's bind with it.
version: 1
world:
  version: 1
  name: old-volume-under-new-containers
  pods:
    web: {source: files, start: running, writes: [data]}
  volumes:
    data: {kind: empty-dir, with: [sub-path], becomes: host-path}
steps:
  - change volume data
  - let the engine set up the changed data for pod web
  - let the engine confirm that pod web has stopped
  - expect web is not ready
  - settle
  - expect web is running
