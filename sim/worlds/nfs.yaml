version: 1
name: nfs
about: An NFS export whose server may die
pods:
  web: {source: files, writes: [share]}
volumes:
  share: {kind: nfs, with: [mount-options]}
user:
  - [create pod web, delete pod web]
crashes: {kinds: [restart, reboot], budget: unlimited}
faults: {kinds: [failure, dead-mount], budget: 1}
reach:
  - a crash when web is running
