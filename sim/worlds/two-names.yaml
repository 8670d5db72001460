version: 1
name: two-names
about: One claim under two names in one pod, one of them read-only
pods:
  db: {source: files, writes: [data]}
volumes:
  data: {kind: local-directory, with: [two-names]}
user:
  - [create pod db, delete pod db]
crashes: {kinds: [restart, reboot], budget: unlimited}
reach:
  - a crash when db is running
