version: 1
name: config-map
about: A ConfigMap on disk that is edited at any time
pods:
  web: {source: files, reads: [settings]}
volumes:
  settings: {kind: config-map}
user:
  - [create pod web, delete pod web]
  - [edit the object of settings]
crashes: {kinds: [restart, reboot], budget: unlimited}
reach:
  - a crash when web is running
