# A new process knows of no volume. If it reports that before scanning the disk, the controller may
# detach a mounted one.
version: 1
world: csi-attached
without: [hold-in-use-until-scanned]
steps:
  - create pod db
  - run until data is staged
  - restart
  - run until data is not in use
breaks: in-use-while-mounted
