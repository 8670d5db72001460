version: 1
name: host-path
about: A host directory and a host file, each made on demand
pods:
  web: {source: files, writes: [logs, lock]}
volumes:
  logs: {kind: host-path, with: [missing, or-create]}
  lock: {kind: host-path, with: [missing, or-create, file]}
user:
  - [create pod web, delete pod web]
crashes: {kinds: [restart, reboot, power-cut], budget: unlimited}
faults: {kinds: [failure], budget: 1}
reach:
  - a crash when web is running
