apiVersion: eks.drover.dev/v1alpha1
kind: WorkloadCluster
metadata:
  name: cluster
spec:
  # The name in EKS, which each overlay sets.
  name: unset
  region: eu-west-1
  allowedNamespaces: [platform]
