# A ConfigMap's files are not synced, so a power cut empties them and leaves ..data in place. The
# next set-up must compare the bytes.
version: 1
world: power-cut
without: [compare-content]
steps:
  - create pod web
  - let the engine rename a file to set up settings for pod web
  - cut the power
  - run until web is ready
breaks: content-is-whole
