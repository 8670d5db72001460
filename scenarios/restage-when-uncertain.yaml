# A reboot ends the staged mount and leaves its folder. An engine that takes the folder for the
# mount publishes an empty directory.
version: 1
world: csi-staged
without: [restage-when-uncertain]
steps:
  - create pod db
  - run until db is running
  - reboot
  - let the engine call NodePublishVolume to set up data for pod db
breaks: operations-in-order
