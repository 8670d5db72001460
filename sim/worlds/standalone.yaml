version: 1
name: standalone
about: A node with no API server and no runtime, whose manifest folder may break
runtime: absent
pods:
  edge: {source: files, writes: [data]}
volumes:
  data: {kind: local-disk, with: [vouched-noise, mount-options]}
user:
  - [create pod edge, delete pod edge]
crashes: {kinds: [restart, reboot, power-cut], budget: unlimited}
faults: {kinds: [outage], budget: 1}
reach:
  - a crash when edge is running
