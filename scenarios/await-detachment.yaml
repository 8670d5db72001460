# The cloud accepts a detachment, which it may yet give up without a word. An engine that takes
# "accepted" for "done" drops its only record of a volume that may stay attached.
version: 1
world: cinder-faults
without: [await-detachment]
steps:
  - delete pod db
  - let the engine detach data
breaks: effects-rediscoverable
