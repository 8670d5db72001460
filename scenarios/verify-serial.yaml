# A volume is detached and attached again. Meanwhile a stranger's disk has taken its old name, and
# udev has not caught up, so the volume's link leads to that disk.
version: 1
world: cinder-stale-link
without: [verify-serial]
steps:
  - delete pod db
  - see that the cloud unplugs data
  - plug in another disk where the link of data leads
  - create pod db
  - see that the cloud finishes attaching data
  - run until db is ready
breaks: ready-means-right-store
