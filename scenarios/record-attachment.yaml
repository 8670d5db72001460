# The engine asks the cloud for a disk, and has written nothing down. If it is killed now and the pod
# goes, nothing on the node names the volume, which stays attached for ever.
version: 1
world: cinder
without: [record-attachment]
steps:
  - create pod db
  - run until data is attached
breaks: effects-rediscoverable
