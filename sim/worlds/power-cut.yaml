version: 1
name: power-cut
about: A ConfigMap on disk, whose files a power cut may empty or lose
pods:
  web: {source: files, reads: [settings]}
volumes:
  settings: {kind: config-map}
user:
  - [create pod web, delete pod web]
crashes: {kinds: [restart, power-cut], budget: unlimited}
reach:
  - a crash when web is running
