//! Whether cluster-autoscaler would find Drover's groups, and balance them.

use drover_core::autoscaler::discovery_tags;
use drover_core::group::diagnosis::Read;
use drover_crds::keys;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Container;
use kube::ResourceExt;

use super::{Facts, Outcome, failed, passed, skipped, unknown};

pub fn is_autoscaler(deployment: &Deployment) -> bool {
    container_of(deployment).is_some()
}

fn container_of(deployment: &Deployment) -> Option<&Container> {
    let spec = deployment.spec.as_ref().filter(|spec| spec.replicas != Some(0))?;
    let name_of = |image: &str| Some(image.split('@').next()?.rsplit('/').next()?.split(':').next()?.to_owned());
    let mut containers = spec.template.spec.as_ref()?.containers.iter();
    containers.find(|it| it.image.as_deref().and_then(name_of).is_some_and(|name| name == "cluster-autoscaler"))
}

pub(super) fn check(facts: &Facts) -> Read<Outcome> {
    let of = |deployment: &Deployment| {
        let name = format!("{}/{}", deployment.namespace().unwrap_or_default(), deployment.name_any());
        Some((name, Flags::of(container_of(deployment)?)))
    };
    // A management cluster may run the autoscalers of other clusters too.
    let all = facts.autoscalers.as_ref()?.iter().filter_map(of);
    let mut own: Vec<_> = all.filter(|(_, flags)| flags.values("cloud-provider").all(|it| it == "aws")).collect();
    let mut tags = discovery_tags(&facts.cluster.name).to_vec();
    tags.push((format!("kubernetes.io/cluster/{}", facts.cluster.name), "owned".into()));
    own.sort_by_key(|(_, flags)| !flags.discovers(&tags));
    let Some((name, flags)) = own.first() else { return Ok(skipped("no Deployment runs cluster-autoscaler")) };

    let mut lacking = Vec::new();
    if !flags.discovers(&tags) {
        if flags.values(DISCOVERY).any(|it| it.contains('$')) {
            return Ok(unknown(format!("{name} takes its --{DISCOVERY} from a variable")));
        }
        lacking.push(("not find Drover's groups", format!("--{DISCOVERY}=asg:tag={},{}", tags[0].0, tags[1].0)));
    }
    if flags.values("balance-similar-node-groups").any(|it| it != "false")
        && flags.values("balancing-label").next().is_none()
        && flags.values("balancing-ignore-label").all(|it| it != keys::NODE_GROUP)
    {
        lacking.push(("take no two of them for similar", format!("--balancing-ignore-label={}", keys::NODE_GROUP)));
    }
    let (faults, remedies): (Vec<_>, Vec<_>) = lacking.into_iter().unzip();
    Ok(if faults.is_empty() {
        passed(format!("{name} would find Drover's groups"))
    } else {
        failed(format!("{name} would {}; give it {}", faults.join(", and "), remedies.join(" and ")))
    })
}

const DISCOVERY: &str = "node-group-auto-discovery";

/// Names and values.
struct Flags(Vec<(String, String)>);

impl Flags {
    /// The command may be a line for a shell.
    fn of(container: &Container) -> Self {
        let words = container.command.iter().chain(&container.args).flatten().flat_map(|it| it.split_whitespace());
        let mut flags: Vec<(String, String)> = Vec::new();
        for word in words.map(|word| word.replace(['"', '\''], "")) {
            if let Some(flag) = word.strip_prefix("--") {
                let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
                flags.push((name.into(), value.into()));
            } else if let Some((_, value)) = flags.last_mut().filter(|(_, value)| value.is_empty()) {
                *value = word;
            }
        }
        Self(flags)
    }

    fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(it, _)| it == name).map(|(_, value)| value.as_str())
    }

    /// A group must have all the tags that one of the flags names.
    fn discovers(&self, tags: &[(String, String)]) -> bool {
        let is_had = |wanted: &str| tags.iter().any(|(key, value)| wanted == key || wanted == format!("{key}={value}"));
        self.values(DISCOVERY).filter_map(|it| it.strip_prefix("asg:tag=")).any(|it| it.split(',').all(is_had))
    }
}
