version: 1
name: driver-restarts
about: A driver that is not registered yet, or restarts in the middle of a call
pods:
  db: {source: files, writes: [data]}
volumes:
  data: {kind: csi}
user:
  - [create pod db, delete pod db]
crashes: {kinds: [restart, reboot], budget: 1}
faults: {kinds: [driver-outage, timeout], budget: 2}
reduction: bookkeeping-first
reach:
  - the driver is down and data is failing and data is not staged
  - the driver is down and db is running
  - a crash when the driver is down and db is deleted and data is staged
