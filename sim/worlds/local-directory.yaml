version: 1
name: local-directory
about: A directory of the host, bound read-only
pods:
  web: {source: files, reads: [data]}
volumes:
  data: {kind: local-directory, with: [mount-options]}
user:
  - [create pod web, delete pod web]
crashes: {kinds: [restart, reboot, power-cut], budget: unlimited}
faults: {kinds: [failure, lookup-failure, stray-file], budget: 1}
reach:
  - a crash when data is mounted for web and web is not ready
  - the quarantine is used
