# shellcheck shell=bash
# Three clusters that follow each other. scripts/demo.sh sources this once the operator runs.

say "Three clusters, each of which takes a release after it has served in the one before"
kubectl create namespace platform
releases='{}'
for cluster in dev staging prod; do
  kubectl apply -f - <<EOF
apiVersion: eks.drover.dev/v1alpha1
kind: WorkloadCluster
metadata: {name: $cluster}
spec: {region: $AWS_REGION, allowedNamespaces: [platform], releases: $releases}
---
apiVersion: eks.drover.dev/v1alpha1
kind: NodeGroup
metadata: {name: $cluster-workers, namespace: platform}
spec:
  cluster: $cluster
  type: SelfManaged
  minSize: 2
  releaseVersion: Latest
  rollout: {joinTimeout: 30s}
  drain: {rescheduleTimeout: 30s}
EOF
  releases="{follow: [$cluster], soak: 15s}"
done
kubectl wait drover --all -n platform --for condition=Ready --timeout 3m >/dev/null
for cluster in dev staging prod; do
  in_cluster $cluster create deployment shop --image shop --replicas 4
done
await_shops() {
  for cluster in dev staging prod; do
    in_cluster $cluster wait deployment shop --for 'jsonpath={.status.readyReplicas}=4' --timeout 3m >/dev/null
  done
}
await_shops

for flaw in crash-pods no-join; do
  say "AWS publishes an image with the flaw $flaw. It reaches one node, in dev."
  release=$(drover-sandbox publish-image "${dir:?}" --flaw $flaw)
  await dev-workers "{.status.verdict.failedRelease.releaseVersion}=$release"
  await_reason dev-workers RolledBack
  await_shops
  show drover status -n platform --outdated
done

say "AWS publishes a good one. It reaches all three, in order, and nobody types anything."
release=$(drover-sandbox publish-image "$dir")
for cluster in dev staging prod; do
  await $cluster-workers "{.status.history[?(@.toRelease==\"$release\")].outcome}=Completed"
  show drover rollout history $cluster-workers -n platform
done
await_shops
show drover status -n platform
