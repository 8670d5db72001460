# `mountright simulate` in four shards, one to a pod. `collect` joins their reports.
apiVersion: batch/v1
kind: Job
metadata:
  name: mountright-simulate
spec:
  completionMode: Indexed
  completions: 4 # the same number as --shard
  parallelism: 4
  # Failures count for each index, so one shard never stops another. There is no maxFailedIndexes.
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      # An eviction costs no retry. This rule is first because an evicted shard that had already
      # found something exits 1, and its report goes with its pod.
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
      # The same seeds would give the same finding (1), and the same arguments the same error (2).
      - action: FailIndex
        onExitCodes:
          containerName: simulate
          operator: In
          values: [1, 2]
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: simulate
          image: mountright:dev
          args:
            - simulate
            - --runs=2000 # in all shards together
            - --shard=4 # the index comes from JOB_COMPLETION_INDEX
            - --threads=1 # the CPU request; the default would be every core of the node
            - --out=/out
            - --json
          resources:
            requests:
              cpu: "1"
              memory: 128Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: out
              mountPath: /out
      volumes:
        # Scratch only: the report in the log holds every scenario.
        - name: out
          emptyDir: {}
