# A token is renewed, and the call that passes it on is refused. The pod keeps its volume, and the
# driver gets the token in the end.
version: 1
world: republish
steps:
  - create pod web
  - run until web is running
  - renew the token of secrets
  - fail trying to call NodePublishVolume to republish secrets for pod web
  - run until secrets is failing
  - expect web is ready
  - settle
  - expect secrets is given its token
