version: 1
name: cinder-shared
about: One pod leaves a Cinder volume as another comes to it
pods:
  old: {source: files, start: running, writes: [data]}
  new: {source: files, writes: [data]}
volumes:
  data: {kind: cinder}
user:
  - [delete pod old]
  - [create pod new]
crashes: {kinds: [restart], budget: 1}
reduction: bookkeeping-first
reach:
  - data is mounted for old and data is mounted for new
  - data is not attached and new is not deleted
