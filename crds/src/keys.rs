//! The labels, annotations and tags that Drover reads and writes. Users store these, so they never change.

/// The prefix of every key below.
pub const PREFIX: &str = "eks.drover.dev/";

/// Holds a resource until its stacks and grants are gone.
pub const FINALIZER: &str = "eks.drover.dev/finalizer";
/// On any resource: a new value makes Drover read AWS afresh and skip any back-off.
pub const RECONCILE_NOW: &str = "eks.drover.dev/reconcile-requested-at";
/// On a resource, or on its WorkloadCluster, set to `true`: its deletion is not held. On a NodeGroup, set to the name of
/// the stack that it adopted: that stack may be deleted. On an IdentityMapping, set to an ARN or an account: that may
/// lose the access that it had before the mapping.
pub const CONFIRM_DELETE: &str = "eks.drover.dev/confirm-delete";
/// On a NodeGroup or IdentityMapping, set to `true`: as `deletionPolicy: Orphan`, but a GitOps self-heal leaves it.
pub const ORPHAN: &str = "eks.drover.dev/orphan";
/// On an IdentityMapping: the unique id of the role or user that has replaced the one it was granted to, and may sign in.
pub const CONFIRM_PRINCIPAL: &str = "eks.drover.dev/confirm-principal";
/// On a NodeGroup: no further node is replaced while it is there. Not a field, so that a GitOps self-heal leaves it.
pub const ROLLOUT_PAUSED: &str = "eks.drover.dev/rollout-paused";
/// On a NodeGroup, set to its `status.dueRoll.id`: that roll waits for no window, freeze, turn or promotion.
pub const ROLLOUT_NOW: &str = "eks.drover.dev/rollout-now";
/// Likewise: that roll's canary is approved.
pub const ROLLOUT_APPROVED: &str = "eks.drover.dev/rollout-approved";
/// Likewise: that roll is to be rolled back.
pub const ROLLOUT_ABORTED: &str = "eks.drover.dev/rollout-aborted";
/// On a NodeGroup: a new value replaces every node.
pub const RESTARTED_AT: &str = "eks.drover.dev/restarted-at";
/// On a NodeGroup: the ids of instances to replace, separated by commas. An id is never used again, as a Node's name is.
pub const REPLACE: &str = "eks.drover.dev/replace-instances";
/// On aws-auth: stops Drover's writes, for a person fixing it by hand.
pub const PAUSED: &str = "eks.drover.dev/paused";
/// On aws-auth and the ledger: a resource version that Drover has ended, so that no write of its own made from it can land late.
pub const FENCED: &str = "eks.drover.dev/fenced";
/// In memory only, on an object that could not be decoded whole: which field was left out, and why. No API server stores a
/// key with a space, so nobody can forge it.
pub const UNREADABLE: &str = "eks.drover.dev/unreadable field";

/// Node label and stack tag: the NodeGroup's name.
pub const NODE_GROUP: &str = "eks.drover.dev/nodegroup";
/// Node label and stack tag: the NodeGroup's namespace.
pub const NAMESPACE: &str = "eks.drover.dev/namespace";
/// Node label, set to `failed` at boot if one of `preBootstrapCommands` has. With `-` and an index, it says which.
pub const PRE_BOOTSTRAP: &str = "eks.drover.dev/pre-bootstrap";
/// Stack tag: the cluster's name in EKS.
pub const CLUSTER: &str = "eks.drover.dev/cluster";
/// Stack tag: `role` or `revision`.
pub const STACK: &str = "eks.drover.dev/stack";
/// Stack tag: a revision's node role, without its path. Unlike an output, it can be read while the stack is being made.
pub const ROLE: &str = "eks.drover.dev/role";

/// Node annotation: the label and taint keys that Drover set, and so may remove.
pub const OWNED_KEYS: &str = "eks.drover.dev/owned-keys";
/// Node annotation: Drover has seen to the taints that its bootstrap did not pass on, and will not do so again.
pub const TAINTS_GIVEN: &str = "eks.drover.dev/taints-given";
/// Node annotation: when Drover began to drain it.
pub const DRAINING_SINCE: &str = "eks.drover.dev/draining-since";
/// Node annotation: when AWS terminates its instance, drained or not.
pub const ENDS_AT: &str = "eks.drover.dev/ends-at";
/// Node annotation: it was cordoned before Drover began to drain it, and stays so if the drain is called off.
pub const WAS_CORDONED: &str = "eks.drover.dev/was-cordoned";
/// Node annotation: Drover set [`NO_LOAD_BALANCERS`], and removes it if the drain is called off.
pub const DEREGISTERED: &str = "eks.drover.dev/deregistered";
/// Node label of Kubernetes', which takes the node out of its load balancers. A cordon does not.
pub const NO_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
/// Node taint, `PreferNoSchedule`: its pods will have to leave, so others had better go elsewhere.
pub const RETIRING: &str = "eks.drover.dev/retiring";
/// Node annotation, during a roll: when this new node was first found usable.
pub const USABLE_SINCE: &str = "eks.drover.dev/usable-since";
/// Node annotation: Drover cordoned it, because pods failed on its revision.
pub const REJECTED: &str = "eks.drover.dev/rejected";
/// Pod or Node annotation of Karpenter's: `true`, or how long after its start a pod may not be evicted.
pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
/// Node annotation: Drover set [`NO_SCALE_DOWN`], and removes it when the roll or the drain is over.
pub const SHIELDED: &str = "eks.drover.dev/shielded";
/// Node annotation of cluster-autoscaler's, which keeps it from reaping a node that is empty for now.
pub const NO_SCALE_DOWN: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
