# Only the routes that games call are public.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: questlog
spec:
  tls:
    - hosts: [questlog.example.com]
      secretName: questlog-tls
  rules:
    - host: questlog.example.com
      http:
        paths:
          - path: /v1/events
            pathType: Exact
            backend:
              service: {name: questlog-ingest, port: {name: http}}
          - path: /v1/proposals
            pathType: Exact
            backend:
              service: {name: questlog-learner, port: {name: http}}
          - path: /v1/assignments
            pathType: Exact
            backend:
              service: {name: questlog-learner, port: {name: http}}
          - path: /ofrep
            pathType: Prefix
            backend:
              service: {name: questlog-learner, port: {name: http}}
          - path: /v1/stories
            pathType: Prefix
            backend:
              service: {name: questlog-learner, port: {name: http}}
