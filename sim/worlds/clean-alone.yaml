version: 1
name: clean-alone
about: With the manager stopped, a cleaner meets a staged volume and a damaged record
cleaner: alone
pods:
  db: {start: running, writes: [data]}
volumes:
  data: {kind: csi}
user:
  - [delete pod db]
crashes: {kinds: [restart], budget: unlimited}
faults: {kinds: [damaged-record], budget: 1}
reach:
  - the folder of pod db is cleaned away and the staging of data is cleaned away
  - a crash when the cleaner is at work and db is running
