version: 1
name: cinder-faults
about: Requests to the cloud that fail, time out or are given up, as a pod goes and returns
pods:
  db: {source: files, start: running, writes: [data]}
volumes:
  data: {kind: cinder}
user:
  - [delete pod db, create pod db]
crashes: {kinds: [restart], budget: 1}
faults: {kinds: [refusal, partial-failure, timeout, cloud-failure], budget: 1}
reach:
  - a late call is pending and db is not deleted
  - data is failing and data is not attached
