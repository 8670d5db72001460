# A request to attach waits behind the instance's other disks, where neither service shows it. The
# engine gives up on it, the pod goes, and the volume looks free. But the request has yet to land.
version: 1
world: cinder
without: [await-late-attachment]
steps:
  - create pod db
  - time out trying to ask for an attachment to attach data
  - delete pod db
  - let the engine detach data
breaks: effects-rediscoverable
