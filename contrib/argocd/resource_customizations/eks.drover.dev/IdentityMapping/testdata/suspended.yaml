apiVersion: eks.drover.dev/v1alpha1
kind: IdentityMapping
metadata:
  name: team
  namespace: platform
  generation: 1
spec:
  arn: arn:aws:iam::111122223333:role/team
  cluster: dev
  groups:
  - developers
  username: team
status:
  conditions:
  - lastTransitionTime: '2026-12-25T10:39:40Z'
    message: nothing changes until spec.suspend of WorkloadCluster dev is unset
    observedGeneration: 1
    reason: Suspended
    status: 'False'
    type: Ready
  observedGeneration: 1
