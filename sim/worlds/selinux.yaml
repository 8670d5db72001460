version: 1
name: selinux
about: A volume passes from one pod to another that has a different SELinux label
pods:
  old: {source: files, start: running, writes: [data], level: "s0:c1,c2"}
  new: {source: files, writes: [data], level: "s0:c3,c4"}
volumes:
  data: {kind: csi}
user:
  - [delete pod old]
  - [create pod new]
crashes: {kinds: [restart], budget: 1}
faults: {kinds: [timeout], budget: 1}
reduction: bookkeeping-first
reach:
  - old is running and data is failing
  - new is running
