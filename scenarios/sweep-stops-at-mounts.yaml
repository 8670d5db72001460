# A directory of the root's own filesystem is bound inside an orphan's folder. Its device number is
# the same, so only a check for mount points keeps the sweep from deleting what is in it.
version: 1
world: empty-dir
without: [sweep-stops-at-mounts]
steps:
  - create pod web
  - run until web is not gone
  - delete pod web
  - restart
  - bind a directory of data at pods/web/stray
  - let the engine remove a tree to remove the folder of pod web
breaks: data-survives
