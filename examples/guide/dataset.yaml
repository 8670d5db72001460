version: 1
name: dataset
pods:
  web: {source: files, reads: [models]}
volumes:
  models: {kind: dataset}
user:
  - [create pod web, delete pod web]
crashes: {kinds: [restart, reboot], budget: unlimited}
faults: {kinds: [failure], budget: 1}
reach:
  - a crash when web is running
