# kubernetes#96635. A running pod's Secret is deleted, so after a restart its volume cannot be set
# up again. We still count the old tmpfs as ours, and remove it when the pod goes.
version: 1
world:
  version: 1
  name: lost-secret
  pods:
    web: {start: running, reads: [token]}
  volumes:
    token: {kind: secret}
steps:
  - delete the object of token
  - restart
  - run until token is failing
  - expect web is running and token is mounted for web
  - delete pod web
  - settle
  - expect web is gone and token is not mounted for web
