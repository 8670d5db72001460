# A request to attach times out, the pod is deleted, and the node reboots. The request lands after
# all. The record from before the request leads the next run to the volume, which it detaches.
version: 1
world: cinder
steps:
  - create pod db
  - time out trying to ask for an attachment to attach data
  - delete pod db
  - cut the power and lose unsynced names
  - land the late request to the cloud for data
  - expect data is attached
  - settle
  - expect data is not attached and db is gone
