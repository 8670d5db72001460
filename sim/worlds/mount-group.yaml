version: 1
name: mount-group
about: A volume that its driver gives to the pod's fsGroup
pods:
  db: {source: files, writes: [data]}
volumes:
  data: {kind: csi, with: [mount-group]}
user:
  - [create pod db]
crashes: {kinds: [restart, reboot], budget: unlimited}
faults: {kinds: [refusal, timeout], budget: 1}
reach:
  - a crash when db is running
