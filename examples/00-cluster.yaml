# An existing EKS cluster, and the namespace whose resources may change it.
apiVersion: v1
kind: Namespace
metadata:
  name: platform
---
apiVersion: eks.drover.dev/v1alpha1
kind: WorkloadCluster
metadata:
  name: dev
spec:
  region: eu-west-1
  allowedNamespaces: [platform]
