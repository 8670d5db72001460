version: 1
name: refused-disks
about: A disk with a damaged superblock and one that cannot be read, in a standalone node
runtime: absent
pods:
  db: {source: files, writes: [damaged, unreadable]}
volumes:
  damaged: {kind: local-disk, with: [damaged-superblock]}
  unreadable: {kind: local-disk, with: [unreadable]}
user:
  - [create pod db, delete pod db]
crashes: {kinds: [restart, reboot, power-cut], budget: unlimited}
reach:
  - damaged is failing and unreadable is failing
