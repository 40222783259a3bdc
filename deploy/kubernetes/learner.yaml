apiVersion: apps/v1
kind: Deployment
metadata:
  name: questlog-learner
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: learner}
  template:
    metadata:
      labels: {app.kubernetes.io/component: learner}
    spec:
      containers:
        - name: questlog
          command: [learner]
          env:
            # Learners forward requests to one another, and a Deployment's pods have no names in DNS.
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - {name: QUESTLOG_ADVERTISE, value: "$(POD_IP)"}
          resources:
            requests: {cpu: "1", memory: 1Gi}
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
