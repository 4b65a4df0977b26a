apiVersion: eks.drover.dev/v1alpha1
kind: WorkloadCluster
metadata:
  name: dev
  generation: 1
spec:
  allowedNamespaces:
  - platform
  region: eu-west-1
status:
  arn: arn:aws:eks:eu-west-1:111122223333:cluster/dev
  authenticationMode: CONFIG_MAP
  conditions:
  - lastTransitionTime: '2026-12-25T10:39:29Z'
    message: cluster dev does not answer at https://127.0.0.1:35831 (tls handshake eof); check Drover's route to
      it, its security groups and its endpoint access
    observedGeneration: 1
    reason: ClusterUnreachable
    status: 'False'
    type: Ready
  - lastTransitionTime: '2026-12-25T10:39:29Z'
    message: cluster dev does not answer at https://127.0.0.1:35831 (tls handshake eof); check Drover's route to
      it, its security groups and its endpoint access
    observedGeneration: 1
    reason: ClusterUnreachable
    status: 'True'
    type: Reconciling
  observedGeneration: 1
  version: '1.34'
