apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namePrefix: production-
resources:
  - ../base
patches:
  - target: {kind: WorkloadCluster}
    patch: |-
      - {op: replace, path: /spec/name, value: production}
      - {op: add, path: /spec/releases, value: {follow: [staging-cluster]}}
