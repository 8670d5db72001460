apiVersion: v1
kind: Secret
metadata:
  name: web-credentials
stringData:
  password: only-an-example
