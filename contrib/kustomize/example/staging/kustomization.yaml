apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namePrefix: staging-
resources:
  - ../base
patches:
  - target: {kind: WorkloadCluster}
    patch: |-
      - {op: replace, path: /spec/name, value: staging}
