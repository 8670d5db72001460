# A request to attach times out, the pod is deleted, and the power fails. The next run finds the
# volume free, and keeps its record all the same. So it detaches the volume when the request lands.
version: 1
world: cinder
steps:
  - create pod db
  - time out trying to ask for an attachment to attach data
  - delete pod db
  - cut the power and lose unsynced names
  - let the engine detach data
  - expect data is not attached
  - land the late request to the cloud for data
  - expect data is attached
  - settle
  - expect data is not attached and db is gone
