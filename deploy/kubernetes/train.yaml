# Nightly training. Set training.schedule to "off" in questlog.yaml, or the learners train at night too.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: questlog-train
spec:
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 21600
  jobTemplate:
    spec:
      backoffLimit: 2
      podFailurePolicy:
        rules:
          # 3 means that no story has enough traces yet, which trying again will not change.
          - action: FailJob
            onExitCodes: {operator: In, values: [3]}
      activeDeadlineSeconds: 14400
      template:
        metadata:
          labels: {app.kubernetes.io/component: train}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: questlog
              image: questlog
              command: [learner, train]
              envFrom:
                - secretRef: {name: questlog}
              env:
                - {name: QUESTLOG_CONFIG, value: /etc/questlog/questlog.yaml}
              resources:
                requests: {cpu: "1", memory: 1Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: config, mountPath: /etc/questlog, readOnly: true}
          volumes:
            - name: config
              configMap: {name: questlog-config}
