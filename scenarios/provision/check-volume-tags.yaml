# Unless its operator allows a filter, Cinder ignores it and lists every volume of the project.
# Taken at its word, the list makes another cluster's new volume look like a stray of ours.
version: 1
world: provision-neighbours
without: [check-volume-tags]
steps:
  - the provisioner asks to delete volume theirs
breaks: data-survives
