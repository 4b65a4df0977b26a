#!/usr/bin/env bash
# Applies the chart's RBAC in a namespace, as release drover-local, and writes a kubeconfig of its ServiceAccount. An
# operator outside the cluster then has the rights of the chart's pods, for a day.
set -euo pipefail
namespace=${1:?usage: $0 NAMESPACE FILE} file=${2:?usage: $0 NAMESPACE FILE}

helm template drover-local "$(dirname "$0")/../charts/drover" --namespace "$namespace" --set image.repository=drover \
  --show-only templates/rbac.yaml --show-only templates/serviceaccount.yaml | kubectl apply -f - >/dev/null
token=$(kubectl create token drover-local --namespace "$namespace" --duration 24h)
cluster=$(kubectl config view --minify --flatten -o 'jsonpath={.clusters[0].cluster}')
umask 077
cat >"$file" <<YAML
apiVersion: v1
kind: Config
current-context: drover
clusters: [{name: drover, cluster: $cluster}]
users: [{name: drover, user: {token: $token}}]
contexts: [{name: drover, context: {cluster: drover, user: drover, namespace: $namespace}}]
YAML
