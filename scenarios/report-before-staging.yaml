# A volume is staged as soon as it is attached, and reported in use afterwards. In between, nothing
# keeps the controller from detaching it.
version: 1
world: csi-attached
without: [report-before-staging]
steps:
  - create pod db
  - run until data is staged
breaks: in-use-while-mounted
