# A database as a chart would render it. Its claim has no PersistentVolume here, so the checker
# stands in an attachable CSI volume.
apiVersion: v1
kind: Service
metadata:
  name: db
spec:
  clusterIP: None
  selector: {app: db}
  ports:
    - port: 5432
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: db-settings
data:
  postgresql.conf: |
    max_connections = 50
---
apiVersion: v1
kind: Secret
metadata:
  name: db-credentials
stringData:
  password: only-an-example
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  serviceName: db
  selector:
    matchLabels: &labels {app: db}
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: postgres
          image: postgres:17
          args: [-c, config_file=/etc/postgresql/postgresql.conf]
          env:
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
            - {name: POSTGRES_PASSWORD_FILE, value: /run/credentials/password}
          resources:
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: settings, mountPath: /etc/postgresql}
            - {name: credentials, mountPath: /run/credentials}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - name: settings
          configMap: {name: db-settings}
        - name: credentials
          secret: {secretName: db-credentials}
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 256Mi}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
