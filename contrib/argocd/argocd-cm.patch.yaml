# kubectl -n argocd patch configmap argocd-cm --type merge --patch-file argocd-cm.patch.yaml
data:
  resource.customizations.health.eks.drover.dev_WorkloadCluster: &health |
    -- The same for each of Drover's kinds. It follows their conditions: Ready, Stalled and a NodeGroup's Available.
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready, stalled, available = conditions.Ready, conditions.Stalled, conditions.Available

    -- Conditions of an earlier generation say nothing about this one.
    if ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for Drover to see this generation"}
    end
    -- By reason, since a resource is also suspended when its WorkloadCluster is.
    if ready.reason == "Suspended" then
      return {status = "Suspended", message = ready.message}
    end
    if stalled ~= nil and stalled.status == "True" then
      return {status = "Degraded", message = stalled.message}
    end
    if ready.status == "True" then
      return {status = "Healthy", message = ready.message}
    end
    -- A roll that waits for its time holds up no sync.
    local scheduled = {WaitingForWindow = true, Frozen = true, WaitingForPromotion = true}
    -- These waits have no timeout, so they never become a stall. Any other may be that of a new group for its nodes.
    if available ~= nil and available.status == "False" then
      local unbounded = {RolloutPaused = true, RolloutQueued = true, Soaking = true, AwaitingApproval = true}
      local is_unbounded = unbounded[ready.reason] or scheduled[ready.reason]
      return {status = is_unbounded and "Degraded" or "Progressing", message = available.message}
    end
    if scheduled[ready.reason] and available ~= nil and available.status == "True" then
      return {status = "Healthy", message = ready.message}
    end
    return {status = "Progressing", message = ready.message}
  resource.customizations.health.eks.drover.dev_NodeGroup: *health
  resource.customizations.health.eks.drover.dev_IdentityMapping: *health
