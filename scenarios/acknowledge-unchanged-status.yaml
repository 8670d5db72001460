# On an idle node, volumesInUse already holds the right list, which is empty. An engine that counts
# only a changed list as reported goes on reporting it for ever.
version: 1
world: csi-attached
without: [acknowledge-unchanged-status]
steps:
  - settle
breaks: settles-quietly
