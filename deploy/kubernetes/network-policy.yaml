# Name the namespaces of your ingress controller and your Prometheus here.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: postern
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: postern
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: ingress
      ports:
        - port: http
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: metrics
