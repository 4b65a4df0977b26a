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
  - lastTransitionTime: '2026-12-25T10:39:29Z'
    message: cluster dev does not answer at https://127.0.0.1:35831 (Connection reset by peer (os error 104)); check
      Drover's route to it, its security groups and its endpoint access
    observedGeneration: 1
    reason: ClusterUnreachable
    status: 'False'
    type: Ready
  - lastTransitionTime: '2026-12-25T10:39:29Z'
    message: cluster dev does not answer at https://127.0.0.1:35831 (Connection reset by peer (os error 104)); check
      Drover's route to it, its security groups and its endpoint access
    observedGeneration: 1
    reason: ClusterUnreachable
    status: 'True'
    type: Reconciling
  observedGeneration: 1
