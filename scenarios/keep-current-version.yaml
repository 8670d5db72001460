# An update begins by clearing what earlier attempts left. If that takes the current version too,
# the pod has no files until the new ones are written.
version: 1
world: config-map
without: [keep-current-version]
steps:
  - create pod web
  - run until web is ready
  - edit the object of settings
  - let the engine remove a tree to set up settings for pod web
breaks: content-is-whole
