# Two clusters with the same groups and mappings.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - staging
  - production
