# A queued request lands just after the engine has found the volume free, and its stamp then comes of
# age. The engine reads the stamp before it asks the cloud, so it looks once more, and detaches.
version: 1
world: cinder
steps:
  - create pod db
  - time out trying to ask for an attachment to attach data
  - delete pod db
  - let the engine read the volume to detach data
  - land the late request to the cloud for data
  - settle
  - expect data is not attached and db is gone
