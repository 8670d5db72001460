# kubernetes#104648. A manifest is removed and put back, so the same UID returns while we are still
# asking the runtime about its predecessor. We hold the new pod until the answer is in, so it is
# never taken for the dead one. The second round comes during the teardown.
version: 1
world: pod-flaps
steps:
  - delete pod web
  - stop the containers of web
  - let the engine ask the runtime to confirm that pod web has stopped
  - create pod web
  - run until web is running
  - delete pod web
  - tell the engine of pod web
  - let the engine unmount to tear down cache for pod web
  - expect web is not running
  - create pod web
  - settle
  - expect web is running and cache is mounted for web
