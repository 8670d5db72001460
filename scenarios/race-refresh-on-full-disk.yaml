# kubernetes#113242. A running pod's ConfigMap is edited while the disk is full, so the rewrite
# fails. We keep the files that the pod has, and bring them up to date when there is room.
version: 1
world:
  version: 1
  name: settings
  pods:
    web: {start: running, reads: [settings]}
  volumes:
    settings: {kind: config-map}
steps:
  - fill the disk
  - edit the object of settings
  - run until settings is failing
  - expect web is running
  - free space on the disk
  - settle
  - expect web is running and web is ready and settings is not failing
