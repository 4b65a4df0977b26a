# Teaches kustomize which fields of Drover's resources name others, so that they survive a prefix or a suffix.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations:
  - name-references.yaml
