# kubernetes#33128. The guest gives a volume another name than it had, or than the cloud reports, and
# a stranger's disk has that one. We never read the cloud's name, and check the serial number of the
# disk that a link leads to.
version: 1
world: cinder-stale-link
steps:
  - delete pod db
  - see that the cloud unplugs data
  - plug in another disk where the link of data leads
  - create pod db
  - see that the cloud finishes attaching data
  - let the engine read the serial number to attach data
  - expect data is attached and db is not ready
  - settle
  - expect db is running
