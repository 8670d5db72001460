version: 1
name: clean-static-pod
about: A pod from a file, of which the cleaner knows nothing, leaves and returns
cleaner: beside
pods:
  web: {source: files, start: running, writes: [cache]}
volumes:
  cache: {kind: memory}
user:
  - [delete pod web, create pod web]
reach:
  - the cleaner is at work and web is deleted and web is not running and web is not gone
  - the cleaner is at work and web is ready and web is not running
