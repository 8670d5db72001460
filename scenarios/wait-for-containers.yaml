# A pod that is marked for deletion keeps running through its grace period. Tearing down on the mark
# alone pulls the volume from under its containers.
version: 1
world: memory
without: [wait-for-containers]
steps:
  - create pod web
  - run until web is running
  - mark pod web for deletion
  - run until cache is not mounted for web
breaks: no-teardown-under-containers
