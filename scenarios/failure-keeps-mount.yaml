# After a restart, the set-up of a mounted volume is repeated, and fails. The mount from before is
# still there. An engine that writes it off unstages the volume under it.
version: 1
world: failing-calls
without: [failure-keeps-mount]
steps:
  - restart
  - fail trying to make a directory to set up data for pod db
  - delete pod db
  - run until data is not staged
breaks: operations-in-order
