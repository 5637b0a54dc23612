# Buffering, timeouts and retries are set differently in each controller. docs/guides/deploy.md lists what
# Postern needs of them.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: postern
spec:
  tls:
    - hosts: [mcp.example.com]
      secretName: postern-tls
  rules:
    - host: mcp.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: postern
                port:
                  name: http
