# An interrupted mkfs leaves a disk that is neither blank nor a filesystem. Without a record that we
# began it, it looks like damaged data, and is refused for ever.
version: 1
world: local-disk
without: [record-format-intent]
steps:
  - create pod db
  - restart while trying to format the disk to stage data
  - settle
breaks: wanted-becomes-ready
