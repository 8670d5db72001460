version: 1
name: empty-dir
about: Scratch space on disk, with someone's data bound into the pod's folder
pods:
  web: {source: files, writes: [cache]}
volumes:
  cache: {kind: empty-dir}
user:
  - [create pod web, delete pod web]
crashes: {kinds: [restart, reboot, power-cut], budget: unlimited}
faults: {kinds: [failure, partial-failure, full-disk, stray-mount], budget: 1}
reach:
  - a crash when web is running
  - a crash when web is deleted and web is not running and web is not gone
