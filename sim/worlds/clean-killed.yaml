version: 1
name: clean-killed
about: The cleaner or the manager is killed while both remove a deleted pod's folder
cleaner: beside
pods:
  web: {start: running, writes: [cache]}
volumes:
  cache: {kind: memory}
user:
  - [delete pod web]
crashes: {kinds: [restart], budget: 1}
reach:
  - a crash when the folder of pod web is cleaned away
