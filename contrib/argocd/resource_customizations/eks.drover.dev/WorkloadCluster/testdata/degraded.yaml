apiVersion: eks.drover.dev/v1alpha1
kind: WorkloadCluster
metadata:
  name: typo
  generation: 1
spec:
  allowedNamespaces:
  - platform
  region: eu-west-1
status:
  conditions:
  - lastTransitionTime: '2026-12-25T10:39:46Z'
    message: EKS has no cluster typo in eu-west-1 of account 111122223333; correct spec.name, spec.region or spec.assumeRole
    observedGeneration: 1
    reason: ClusterNotFound
    status: 'False'
    type: Ready
  - lastTransitionTime: '2026-12-25T10:39:46Z'
    message: EKS has no cluster typo in eu-west-1 of account 111122223333; correct spec.name, spec.region or spec.assumeRole
    observedGeneration: 1
    reason: ClusterNotFound
    status: 'True'
    type: Stalled
  observedGeneration: 1
