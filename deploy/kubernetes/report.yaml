apiVersion: apps/v1
kind: Deployment
metadata:
  name: questlog-report
spec:
  replicas: 1
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/component: report}
  template:
    metadata:
      labels: {app.kubernetes.io/component: report}
    spec:
      containers:
        - name: questlog
          command: [report]
          resources:
            requests: {cpu: 250m, memory: 256Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: questlog-report
spec:
  selector: {app.kubernetes.io/component: report}
  ports:
    - {name: http, port: 80, targetPort: http}
