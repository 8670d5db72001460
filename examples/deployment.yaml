# A Deployment with 31 volumes of mixed kinds: mountright check -f examples/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      securityContext: {fsGroup: 2000}
      containers:
        - name: app
          image: registry.example.com/shop
          volumeMounts:
            - {name: config-0, mountPath: /mnt/config-0}
            - {name: config-1, mountPath: /mnt/config-1}
            - {name: config-2, mountPath: /mnt/config-2}
            - {name: config-3, mountPath: /mnt/config-3}
            - {name: config-4, mountPath: /mnt/config-4, subPath: app.conf}
            - {name: config-5, mountPath: /mnt/config-5}
            - {name: config-6, mountPath: /mnt/config-6}
            - {name: config-7, mountPath: /mnt/config-7}
            - {name: secret-0, mountPath: /mnt/secret-0}
            - {name: secret-1, mountPath: /mnt/secret-1}
            - {name: secret-2, mountPath: /mnt/secret-2}
            - {name: secret-3, mountPath: /mnt/secret-3}
            - {name: secret-4, mountPath: /mnt/secret-4}
            - {name: secret-5, mountPath: /mnt/secret-5}
            - {name: tmp, mountPath: /mnt/tmp}
            - {name: cache, mountPath: /mnt/cache}
            - {name: work, mountPath: /mnt/work, subPath: jobs}
            - {name: shm, mountPath: /mnt/shm}
            - {name: run, mountPath: /mnt/run}
            - {name: logs, mountPath: /mnt/logs}
            - {name: zone, mountPath: /mnt/zone}
            - {name: certs, mountPath: /mnt/certs}
            - {name: labels, mountPath: /mnt/labels}
            - {name: identity, mountPath: /mnt/identity}
            - {name: media, mountPath: /mnt/media}
            - {name: vault, mountPath: /mnt/vault}
            - {name: data, mountPath: /mnt/data}
            - {name: uploads, mountPath: /mnt/uploads}
            - {name: models, mountPath: /mnt/models}
            - {name: index, mountPath: /mnt/index}
            - {name: scratch, mountPath: /mnt/scratch}
      volumes:
        - {name: config-0, configMap: {name: config-0}}
        - {name: config-1, configMap: {name: config-1, optional: true}}
        - {name: config-2, configMap: {name: config-2, items: [{key: app.conf, path: conf/app.conf}]}}
        - {name: config-3, configMap: {name: config-3, defaultMode: 0444}}
        - {name: config-4, configMap: {name: config-4}}
        - {name: config-5, configMap: {name: config-5, optional: true}}
        - {name: config-6, configMap: {name: config-6, items: [{key: app.conf, path: conf/app.conf}]}}
        - {name: config-7, configMap: {name: config-7, defaultMode: 0444}}
        - {name: secret-0, secret: {secretName: secret-0}}
        - {name: secret-1, secret: {secretName: secret-1, optional: true}}
        - {name: secret-2, secret: {secretName: secret-2, defaultMode: 0400}}
        - {name: secret-3, secret: {secretName: secret-3}}
        - {name: secret-4, secret: {secretName: secret-4, optional: true}}
        - {name: secret-5, secret: {secretName: secret-5, defaultMode: 0400}}
        - {name: tmp, emptyDir: {}}
        - {name: cache, emptyDir: {sizeLimit: 1Gi}}
        - {name: work, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory, sizeLimit: 64Mi}}
        - {name: run, emptyDir: {medium: Memory}}
        - {name: logs, hostPath: {path: /var/log/shop, type: DirectoryOrCreate}}
        - {name: zone, hostPath: {path: /etc/localtime, type: File}}
        - {name: certs, hostPath: {path: /etc/ssl/certs, type: Directory}}
        - {name: labels, downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}
        - {name: identity, projected: {sources: [{secret: {name: secret-0}}, {configMap: {name: config-0}}]}}
        - {name: media, nfs: {server: nfs.example.com, path: /media}}
        - {name: vault, csi: {driver: secrets.example.com, readOnly: true}}
        - {name: data, persistentVolumeClaim: {claimName: data}}
        - {name: uploads, persistentVolumeClaim: {claimName: uploads}}
        - {name: models, persistentVolumeClaim: {claimName: models, readOnly: true}}
        - {name: index, persistentVolumeClaim: {claimName: index}}
        - {name: scratch, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: index}
spec: {volumeName: index, accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: index}
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /dev/disk/by-id/index, fsType: xfs}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]
