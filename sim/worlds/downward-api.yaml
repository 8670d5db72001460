version: 1
name: downward-api
about: A pod's own fields as files, with a label that changes
pods:
  web: {source: files, reads: [info]}
volumes:
  info: {kind: downward-api, becomes: downward-api}
user:
  - [create pod web, change volume info, delete pod web]
crashes: {kinds: [restart, reboot], budget: unlimited}
reach:
  - a crash when web is running
