# Edit this while the node runs: the pod's files change in one step.
apiVersion: v1
kind: ConfigMap
metadata:
  name: web-settings
data:
  app.conf: |
    greeting = hello
    workers = 2
