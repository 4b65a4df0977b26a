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
  - lastTransitionTime: '2026-12-25T10:39:34Z'
    message: arn:aws:iam::111122223333:role/team can sign in
    observedGeneration: 1
    reason: Granted
    status: 'True'
    type: Ready
  observedGeneration: 1
