version: 2
updates:
  - package-ecosystem: cargo
    directory: /
    schedule: {interval: weekly}
    groups:
      # The crates of each family only build together.
      aws: {patterns: ["aws-*"]}
      kubernetes: {patterns: ["kube*", k8s-openapi]}
      others: {patterns: ["*"], update-types: [minor, patch]}
  - package-ecosystem: pip
    directory: /scripts
    schedule: {interval: monthly}
  - package-ecosystem: github-actions
    directory: /
    schedule: {interval: monthly}
