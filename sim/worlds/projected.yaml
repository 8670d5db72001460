version: 1
name: projected
about: A field and a Secret in one volume, with an fsGroup and a file bound as a subPath
pods:
  web: {source: files, reads: [all]}
volumes:
  all: {kind: projected, with: [fs-group, sub-path]}
user:
  - [create pod web, edit the object of all, delete pod web]
crashes: {kinds: [restart], budget: unlimited}
reduction: bookkeeping-first
reach:
  - a crash when web is running
