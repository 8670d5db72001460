version: 1
name: csi-inline
about: An inline CSI volume, which is only published
pods:
  web: {source: files, writes: [scratch]}
volumes:
  scratch: {kind: csi-inline}
user:
  - [create pod web, delete pod web]
crashes: {kinds: [restart, reboot, power-cut], budget: unlimited}
faults: {kinds: [failure, timeout, damaged-record], budget: 1}
reach:
  - a crash when a late call is pending and web is deleted
