version: 1
name: secret
about: A Secret in memory that is edited and then deleted, with a write that may break off
pods:
  web: {source: files, reads: [token]}
volumes:
  token: {kind: secret, with: [items]}
user:
  - [create pod web, edit the object of token, delete the object of token, delete pod web]
crashes: {kinds: [restart, reboot, power-cut], budget: unlimited}
faults: {kinds: [partial-failure], budget: 1}
reach:
  - a crash when web is running and token is failing
