# A claim is enlarged. Its status must not get the new size until the driver has expanded the
# volume, or nothing would ever ask for that again.
version: 1
world: csi-growth
without: [grow-before-writing-claim]
steps:
  - create pod db
  - change volume data
  - run until data is resized
breaks: size-is-honest
