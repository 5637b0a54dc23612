# Needs Kubernetes 1.30, PostgreSQL, and the Secret `postern`. See docs/guides/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: postern

resources:
  - deployment.yaml
  - disruption-budget.yaml
  - ingress.yaml
  - network-policy.yaml
  - service.yaml

labels:
  - pairs:
      app.kubernetes.io/name: postern

images:
  - name: postern
    newName: registry.example.com/postern
    newTag: 0.1.0

# Its name ends in a hash of the file, so a change of settings rolls the pods.
configMapGenerator:
  - name: postern
    files: [postern.toml]
