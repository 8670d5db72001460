# A manifest is edited so that a running pod's emptyDir moves from disk to memory. Nothing is
# mounted at its path, so it looks ready for a tmpfs, which would hide the files that the containers
# are using. The mount must wait until they have stopped.
version: 1
world: changed-volume
steps:
  - change volume cache
  - let the engine set up cache for pod web
  - expect web is running and cache is not mounted for web
  - settle
  - expect web is running and cache is mounted for web
