apiVersion: eks.drover.dev/v1alpha1
kind: IdentityMapping
metadata:
  name: admins
spec:
  cluster: cluster
  permissionSet: Admin
  username: "admin:{{SessionName}}"
  groups: [system:masters]
