version: 1
name: api-outage
about: An attached volume while the API server is down, refuses, or lands a write late
pods:
  db: {writes: [data]}
volumes:
  data: {kind: csi-attached}
user:
  - [create pod db, delete pod db]
crashes: {kinds: [restart, reboot], budget: 1}
faults: {kinds: [outage, refusal, timeout, lookup-failure], budget: 1}
reduction: bookkeeping-first
reach:
  - a crash when the API server is down and data is staged
  - a late call is pending and db is deleted and data is not staged
