# A pod with a subPath, a subPathExpr and a read-only mount.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  greeting: |
    hello from a ConfigMap
---
apiVersion: v1
kind: Pod
metadata:
  name: demo
spec:
  securityContext:
    supplementalGroups: [4000]
  containers:
    - name: app
      image: busybox
      volumeMounts:
        - {name: settings, mountPath: /etc/greeting, subPath: greeting}
        - {name: work, mountPath: /out, subPathExpr: runs/$(RUN)}
        - {name: work, mountPath: /work, readOnly: true, recursiveReadOnly: Enabled}
  volumes:
    - name: settings
      configMap: {name: settings}
    - name: work
      emptyDir: {medium: Memory, sizeLimit: 1Mi}
