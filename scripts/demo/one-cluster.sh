# shellcheck shell=bash
# The main job. scripts/demo.sh sources this once the operator runs.

show_roles() { show_dev get configmap aws-auth -n kube-system -o 'jsonpath={.data.mapRoles}'; }
use_release() {
  local patch="{\"spec\": {\"releaseVersion\": \"$1\"}}"
  echo "\$ kubectl patch nodegroup workers -n platform --type merge -p '$patch'"
  kubectl patch nodegroup workers -n platform --type merge -p "$patch"
}

say "Two node groups that share a role"
show kubectl apply -f examples/
kubectl wait drover --all -n platform --for condition=Ready --timeout 3m >/dev/null
show kubectl get nodegroups -n platform
show_dev get nodes
show_roles

say "Deleting one of them"
show kubectl delete nodegroup batch -n platform --timeout 3m

say "The other keeps its role: a new node can still join"
show kubectl scale nodegroup workers -n platform --replicas 3
kubectl wait nodegroup workers -n platform --for 'jsonpath={.status.readyNodes}=3' --timeout 3m >/dev/null
kubectl wait nodegroup workers -n platform --for condition=Ready --timeout 3m >/dev/null
show kubectl get nodegroups -n platform
show_dev get nodes
show_roles

say "An application, and a new node image on which its pods crash"
show_dev create deployment shop --image shop --replicas 3
dev wait deployment shop --for 'jsonpath={.status.readyReplicas}=3' --timeout 3m >/dev/null
good=$(kubectl get nodegroup workers -n platform -o 'jsonpath={.status.revisions[0].releaseVersion}')
bad=$(drover-sandbox publish-image "${dir:?}" --flaw crash-pods)
use_release "$bad"

say "Drover tries one node's pods on it, puts them back, and rolls back"
await_reason workers RolledBack
dev wait deployment shop --for 'jsonpath={.status.readyReplicas}=3' --timeout 3m >/dev/null
show drover status workers -n platform
show_dev get deployment shop

say "Reverting the edit makes the group Ready again"
use_release "$good"
kubectl wait nodegroup workers -n platform --for condition=Ready --timeout 3m >/dev/null
show kubectl get nodegroups -n platform
