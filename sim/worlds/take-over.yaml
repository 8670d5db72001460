version: 1
name: take-over
about: A kubelet's root, with an orphan that has a subPath bind and an unknown plugin
pods:
  orphan: {start: orphaned, writes: [data]}
volumes:
  data: {kind: local-directory}
crashes: {kinds: [restart, reboot, power-cut], budget: unlimited}
faults: {kinds: [failure, stray-file], budget: 1}
reach:
  - orphan is gone
