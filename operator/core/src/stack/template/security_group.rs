//! The nodes' security groups. A revision has one of its own only if it needs rules that the cluster's lacks.

use serde_json::{Value, json};

use super::{Resources, Revision, SshRules, tag_list, unless_empty, without_nulls};

const OWN: &str = "SecurityGroup";

/// Returns every group to attach.
pub(super) fn add(revision: Revision, resources: &mut Resources) -> Vec<Value> {
    let Revision { cluster, spec, record, .. } = revision;
    let options = spec.instance.security_groups.clone().unwrap_or_default();
    let is_shared = options.with_shared.unwrap_or(true);
    let is_local = !is_shared && options.with_local.unwrap_or(true);
    let (own, control_plane) = (json!({"Ref": OWN}), json!(cluster.security_group_id));

    let mut ingress = ssh_rules(revision);
    // Load balancing looks for exactly one attached group with this tag, and the cluster's has it.
    let (mut tags, of_cluster) = (revision.tags(), format!("kubernetes.io/cluster/{}", cluster.name));
    tags.remove(&of_cluster);
    if is_local {
        // The kubelet, webhooks and extension API servers, and the way back.
        ingress.extend([(443, 443), (1025, 65_535)].map(|ports| tcp(ports, "SourceSecurityGroupId", &control_plane)));
        let mut to_api = tcp((443, 443), "SourceSecurityGroupId", &own);
        to_api["GroupId"] = control_plane.clone();
        resources.insert("ApiIngress".into(), json!({"Type": "AWS::EC2::SecurityGroupIngress", "Properties": to_api}));
        tags.insert(of_cluster, "owned".into());
    }
    if spec.instance.efa_enabled {
        // A fabric adapter's traffic has no addresses, so only rules that name the group itself let it pass.
        for (direction, peer) in [("Ingress", "SourceSecurityGroupId"), ("Egress", "DestinationSecurityGroupId")] {
            let properties = json!({"GroupId": own, "IpProtocol": "-1", peer: own});
            let rule = json!({"Type": format!("AWS::EC2::SecurityGroup{direction}"), "Properties": properties});
            resources.insert(format!("Fabric{direction}"), rule);
        }
    }

    let has_own = !ingress.is_empty() || spec.instance.efa_enabled;
    if has_own {
        // Any egress rule takes the default one away.
        let anywhere =
            [("CidrIp", "0.0.0.0/0"), ("CidrIpv6", "::/0")].map(|(key, all)| json!({"IpProtocol": "-1", key: all}));
        let properties = json!({
            "GroupDescription": format!("Nodes of {}", revision.name()),
            "VpcId": cluster.vpc_id,
            "SecurityGroupIngress": unless_empty(&ingress),
            "SecurityGroupEgress": spec.instance.efa_enabled.then_some(anywhere),
            "Tags": tag_list(tags),
        });
        resources
            .insert(OWN.into(), json!({"Type": "AWS::EC2::SecurityGroup", "Properties": without_nulls(properties)}));
    }
    let mut groups = Vec::new();
    let attached = options.attach_ids.iter().map(|id| json!(id));
    let shared = match record.resolved.security_groups.as_slice() {
        _ if !is_shared => Vec::new(),
        [] => vec![control_plane],
        of_neighbours => of_neighbours.iter().map(|id| json!(id)).collect(),
    };
    for group in shared.into_iter().chain(has_own.then_some(own)).chain(attached) {
        if !groups.contains(&group) {
            groups.push(group);
        }
    }
    groups
}

fn ssh_rules(revision: Revision) -> Vec<Value> {
    let Some(SshRules { port, groups, cidrs }) = &revision.particulars.ssh else { return Vec::new() };
    let groups = groups.iter().map(|id| ("SourceSecurityGroupId", id));
    let cidrs = cidrs.iter().map(|cidr| (if cidr.contains(':') { "CidrIpv6" } else { "CidrIp" }, cidr));
    cidrs.chain(groups).map(|(kind, source)| tcp((*port, *port), kind, &json!(source))).collect()
}

fn tcp((from, to): (u16, u16), kind: &str, source: &Value) -> Value {
    json!({"IpProtocol": "tcp", "FromPort": from, "ToPort": to, kind: source})
}
