# A pod's vol_data.json is emptied, so a new process cannot tell which driver to call. Unless the
# mount is undone by its path, it stays for ever, and holds the staged volume too.
version: 1
world: csi-damaged
without: [tear-down-without-record]
steps:
  - empty the record of data in pod db
  - delete pod db
  - restart
  - settle
breaks: unwanted-goes-away
