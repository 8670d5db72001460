# kubernetes#57497. A lookup does not find the instance, which the reporters' code took for "detached",
# so the volume was never released and the next node could not have it. We keep the record and detach
# once the instance is found. On the next node, we wait for the volume and never take it by force.
version: 1
world: cinder-moves
steps:
  - create pod db
  - run until db is running
  - delete pod db
  - fail trying to list the attachments to detach data
  - expect data is attached
  - attach data to another instance
  - create pod db
  - settle
  - expect data is failing and data is not attached
  - detach data from the other instance
  - settle
  - expect db is running
