# kubernetes#16367. The unmount succeeds and the cloud's detach fails, first outright and then after
# it was accepted. Each retry, and the one after a restart, finds nothing mounted. We go on to the
# cloud all the same, because the record of the attachment goes last.
version: 1
world: cinder-faults
steps:
  - delete pod db
  - fail trying to ask for a detachment to detach data
  - expect data is not staged and data is attached
  - see that the cloud fails to detach data
  - restart
  - settle
  - expect data is not attached and db is gone
