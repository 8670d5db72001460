# A subPath names a key of an optional ConfigMap that does not exist yet, so a directory is made for
# it. When the key arrives, that directory stands where its link belongs.
version: 1
world:
  version: 1
  name: key-arrives-after-its-sub-path
  pods:
    web: {source: files, start: running, reads: [settings]}
  volumes:
    settings: {kind: config-map, with: [sub-path, missing, optional]}
steps:
  - edit the object of settings
  - settle
  - expect web is ready and settings is not failing
