# A pod from a file returns under the same UID. The manager had not begun its teardown, and takes up
# a volume that the cleaner has unmounted meanwhile.
version: 1
world: clean-static-pod
without: [spare-static-pods]
steps:
  - delete pod web
  - tell the engine of pod web
  - stop the containers of web
  - start the cleaner
  - let the cleaner unmount to tear down cache for pod web
  - create pod web
  - tell the engine of pod web
breaks: ready-means-right-store
