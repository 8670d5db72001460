# A read-only bind takes two calls. If the second fails, the retry finds a mount already there, and
# must notice that it is still writable.
version: 1
world: local-directory
without: [recheck-mount-options]
steps:
  - create pod web
  - fail trying to remount to set up data for pod web
  - run until data is failing
  - run until data is not failing
breaks: ready-means-right-store
