# A block volume's folder is not named after its handle, so with its record lost it may be any entry
# of volumesInUse. Dropping one lets the controller detach a device that is in use.
version: 1
world: csi-block-damaged
without: [reserve-nameless-devices]
steps:
  - empty the record of the staging of raw
  - delete pod db
  - restart
  - run until raw is not in use
breaks: in-use-while-mounted
