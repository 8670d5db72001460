# A pod is deleted just as its volume's set-up begins. Removing the pod's folder then would race
# with the set-up that is filling it.
version: 1
world: csi-inline
without: [sweep-after-teardown]
steps:
  - create pod web
  - run until web is not gone
  - delete pod web
  - let the engine confirm that pod web has stopped
breaks: operations-in-order
