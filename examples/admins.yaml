# Whoever assumes this role administers the cluster, under their own session name.
apiVersion: eks.drover.dev/v1alpha1
kind: IdentityMapping
metadata:
  name: admins
  namespace: platform
spec:
  cluster: dev
  arn: arn:aws:iam::111122223333:role/admin
  username: "admin:{{SessionName}}"
  groups: [system:masters]
