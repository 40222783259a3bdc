# What the three services have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # Every QUESTLOG_* variable is a flag, and Kubernetes would add some for the Services.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: questlog
          image: questlog
          ports:
            - {name: http, containerPort: 8080}
          envFrom:
            - secretRef: {name: questlog}
          env:
            - {name: QUESTLOG_CONFIG, value: /etc/questlog/questlog.yaml}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Requests keep coming until the load balancer has heard that the pod is leaving.
            preStop:
              sleep: {seconds: 5}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/questlog, readOnly: true}
      volumes:
        - name: config
          configMap: {name: questlog-config}
