nameReference:
  - group: eks.drover.dev
    kind: WorkloadCluster
    fieldSpecs:
      - {group: eks.drover.dev, kind: NodeGroup, path: spec/cluster}
      - {group: eks.drover.dev, kind: IdentityMapping, path: spec/cluster}
      - {group: eks.drover.dev, kind: WorkloadCluster, path: spec/releases/follow}
  - group: eks.drover.dev
    kind: NodeGroup
    fieldSpecs:
      - {group: eks.drover.dev, kind: NodeGroup, path: spec/name}
      - {group: eks.drover.dev, kind: NodeGroup, path: spec/rollout/after}
