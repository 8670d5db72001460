version: 1
name: clean-block
about: With the manager stopped, a cleaner meets a raw device whose only record is damaged
cleaner: alone
pods:
  db: {start: running, writes: [data]}
volumes:
  data: {kind: csi-block}
user:
  - [delete pod db]
faults: {kinds: [damaged-record], budget: 1}
reach:
  - the folder of pod db is cleaned away and the staging of data is cleaned away
