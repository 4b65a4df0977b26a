apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# The WorkloadCluster gets it too. The API server ignores that, and kustomize follows names only within a namespace.
namespace: platform
components:
  - ../../component
resources:
  - cluster.yaml
  - groups.yaml
  - mappings.yaml
