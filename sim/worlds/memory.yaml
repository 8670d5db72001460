version: 1
name: memory
about: Scratch space in memory, for a pod that ends gracefully and comes back
pods:
  web: {source: files, writes: [cache]}
volumes:
  cache: {kind: memory}
user:
  - [create pod web, mark pod web for deletion, delete pod web, create pod web]
crashes: {kinds: [restart, reboot, power-cut], budget: unlimited}
faults: {kinds: [failure, stray-mount], budget: 1}
reach:
  - a crash when cache is mounted for web and web is not ready
  - a crash when web is deleted and web is running
