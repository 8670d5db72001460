# Someone's file lies under a mount point. It is not ours to delete, so unless it is moved aside,
# the directory can never be removed.
version: 1
world: local-directory
without: [quarantine-strays]
steps:
  - create pod web
  - run until data is mounted for web
  - leave a file in pods/web/local-volume/data
  - delete pod web
  - settle
breaks: unwanted-goes-away
