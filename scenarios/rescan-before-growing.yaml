# The cloud has extended the volume, but a SCSI disk shows its old size until it is rescanned. So the
# filesystem never finds room to grow into.
version: 1
world: cinder-growth
without: [rescan-before-growing]
steps:
  - enlarge the disk of data
  - change volume data
  - settle
breaks: wanted-becomes-ready
