# Needs Kafka, ClickHouse, the Secret "questlog" and the ConfigMap "questlog-config". See docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: questlog
labels:
  - pairs: {app.kubernetes.io/name: questlog}
    includeSelectors: true
images:
  - name: questlog
    newName: registry.example.com/questlog
    newTag: v1.0.0
resources:
  - ingest.yaml
  - learner.yaml
  - report.yaml
  - train.yaml
  - ingress.yaml
patches:
  - path: patches/service.yaml
    target: {kind: Deployment|StatefulSet}
