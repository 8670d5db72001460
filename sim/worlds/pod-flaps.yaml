version: 1
name: pod-flaps
about: A pod from a file goes, comes back under the same UID, and goes again
pods:
  web: {source: files, start: running, writes: [cache]}
volumes:
  cache: {kind: memory}
user:
  - [delete pod web, create pod web, delete pod web]
crashes: {kinds: [restart], budget: unlimited}
reach:
  - a crash when web is deleted and web is running
