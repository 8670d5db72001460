# kubernetes#121472. The process dies halfway through a ConfigMap's links, and again just after
# switching ..data, from where a retry sees nothing to write. We make the links first and check them
# every time, so the pod starts with all its files.
version: 1
world: config-map
steps:
  - create pod web
  - let the engine make a link to set up settings for pod web
  - restart
  - let the engine rename a file to set up settings for pod web
  - restart
  - settle
  - expect web is running
