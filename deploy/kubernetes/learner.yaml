apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: questlog-learner
spec:
  replicas: 2
  serviceName: questlog-learner
  podManagementPolicy: Parallel
  # A volume is only a cache of Kafka's snapshots, and one that is left behind would keep players who are later erased.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
  selector:
    matchLabels: {app.kubernetes.io/component: learner}
  template:
    metadata:
      labels: {app.kubernetes.io/component: learner}
    spec:
      securityContext: {fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: questlog
          command: [learner, serve, --state, /var/lib/questlog/players]
          env:
            # Learners forward requests to one another.
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - {name: QUESTLOG_ADVERTISE, value: "$(POD_IP)"}
          resources:
            requests: {cpu: "1", memory: 1Gi}
          volumeMounts:
            - {name: state, mountPath: /var/lib/questlog}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: questlog-learner
spec:
  selector: {app.kubernetes.io/component: learner}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: questlog-learner
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: learner}
