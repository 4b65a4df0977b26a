apiVersion: v2
name: drover
description: A Kubernetes operator for EKS node groups and cluster access
type: application
version: 0.1.0
appVersion: 0.1.0
# The CRDs' rules need CEL, which is stable from 1.29. The suffix admits versions such as v1.34.1-eks-1234567.
kubeVersion: ">=1.29.0-0"
keywords: [eks, aws-auth, node-groups, cloudformation]
