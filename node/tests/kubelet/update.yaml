apiVersion: v1
kind: ConfigMap
metadata:
  name: cm
data:
  a: 'one

    '
  b.conf: two
binaryData:
  bin: AAH/
---
apiVersion: v1
kind: Pod
metadata:
  name: update
spec:
  nodeName: lab
  hostNetwork: true
  automountServiceAccountToken: false
  enableServiceLinks: false
  terminationGracePeriodSeconds: 2
  containers:
  - name: c
    image: lab.invalid/busybox:1
    imagePullPolicy: Never
    volumeMounts:
    - name: cm
      mountPath: /c
    - name: cm
      mountPath: /s1
      subPath: a
  volumes:
  - name: cm
    configMap:
      name: cm
