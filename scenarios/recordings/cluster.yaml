# What cluster.sh gives the API server. The pod also gets the usual service account token.
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disks.lab.invalid}
spec: {attachRequired: true, podInfoOnMount: true, tokenRequests: [{audience: storage}]}
---
apiVersion: v1
kind: Secret
metadata: {name: storage}
stringData: {password: only-an-example}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: data}
spec:
  capacity: {storage: 64Mi}
  accessModes: [ReadWriteOnce]
  claimRef: {namespace: default, name: data}
  csi:
    driver: disks.lab.invalid
    volumeHandle: disk
    volumeAttributes: {key: only-an-example}
    nodeStageSecretRef: {namespace: default, name: storage}
    nodePublishSecretRef: {namespace: default, name: storage}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 64Mi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: db}
spec:
  nodeName: lab
  containers: [{name: db, image: db, volumeMounts: [{name: data, mountPath: /data}]}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
