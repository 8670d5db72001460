# The runtime says that a pod has stopped, and the answer is slow to arrive. Meanwhile the pod comes
# back under the same UID, starts, and is deleted again. The old answer must not be taken to speak
# of the new containers.
version: 1
world: pod-flaps
without: [serialize-incarnations]
steps:
  - delete pod web
  - run until web is not running
  - let the engine ask the runtime to confirm that pod web has stopped
  - create pod web
  - run until web is running
  - delete pod web
  - run until web is not ready
  - run until cache is not mounted for web
breaks: no-teardown-under-containers
