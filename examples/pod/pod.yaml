# A pod with scratch space on disk and in memory, settings and a password.
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
    - name: app
      image: nginx:1.27
      volumeMounts:
        - {name: cache, mountPath: /var/cache/app}
        - {name: scratch, mountPath: /tmp}
        - {name: settings, mountPath: /etc/app}
        - {name: credentials, mountPath: /run/credentials}
  volumes:
    - name: cache
      emptyDir: {}
    - name: scratch
      emptyDir:
        medium: Memory
        sizeLimit: 16Mi
    - name: settings
      configMap:
        name: web-settings
    - name: credentials
      secret:
        secretName: web-credentials
        defaultMode: 0400
