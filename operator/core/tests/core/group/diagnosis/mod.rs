//! Why nodes are missing: each cause has its own reason, and nothing else is blamed.

mod causes;
mod consoles;
mod course;

use std::collections::BTreeMap;

use drover_core::group::NodeHealth;
use drover_core::group::diagnosis::{
    Console, Endpoint, Evidence, Launch, LaunchState, Machine, Peer, Permit, Policies, Route, SecurityGroup, Subnet,
};
use drover_crds::{Check, CheckResult};
use serde_json::{Value, json};

use crate::support::world::World;
use crate::support::{at, merged};

const GRACE: i64 = 60;
const TIMEOUT: i64 = 900;
const NO_CAPACITY: &str = "We currently do not have sufficient m5.large capacity in the Availability Zone you \
                           requested (eu-west-1a). Launching EC2 instance failed.";
const HEALTHY_BOOT: &str = "\
[    0.412] acpi PNP0A03:00: fail to add MMCONFIG information, can't access extended configuration space
[    1.020] RAS: Correctable Errors collector initialized.
[\x1b[0;1;31mFAILED\x1b[0m] Failed to start update-motd.service - Dynamically Generate Message Of The Day.
[   11.301] cloud-init[1712]: + set -o errexit -o pipefail
[   12.822] cloud-init[1712]: Cloud-init v. 22.2.2 finished at Thu, 08 Jan 2026 10:00:12 +0000.
";

/// How far the one node of a group has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Unlaunched,
    Unjoined,
    Starting,
    Lost,
}

/// A new group whose node, `node-1` on `i-1`, is stuck there with nothing wrong in the evidence.
fn stuck(stage: Stage, patch: Value) -> World {
    let mut world = World::ready(merged(json!({"desiredCapacity": 1}), patch));
    world.edit(json!({}));
    match stage {
        Stage::Unlaunched => world.remove_instance("i-1"),
        Stage::Unjoined => {
            world.facts.nodes.clear();
            world.group().status.as_mut().unwrap().revisions[0].nodes.clear();
        }
        Stage::Starting => world.node("node-1").health = NodeHealth::Starting,
        Stage::Lost => world.node("node-1").health = NodeHealth::Lost,
    }
    world.evidence = sound(&world);
    world.step();
    world
}

fn sound(world: &World) -> Evidence {
    let subnet = |name: &str| Subnet {
        id: format!("subnet-private-{name}"),
        cidr: format!("10.0.{}.0/24", u8::from(name == "b")),
        free_addresses: Some(200),
        assigns_public_addresses: false,
        routes: vec![route("10.0.0.0/16", "local"), route("0.0.0.0/0", "nat-1")],
    };
    let machine = Machine {
        id: "i-1".into(),
        subnet_id: "subnet-private-a".into(),
        private_address: "10.0.0.9".parse().ok(),
        public_address: None,
        security_groups: vec!["sg-nodes".into()],
    };
    let group = || SecurityGroup {
        inbound: vec![https(Peer::Group("sg-nodes".into()))],
        outbound: vec![cidr("0.0.0.0/0")],
        is_of_node_group: false,
    };
    Evidence {
        launches: Ok(vec![launch(LaunchState::Done)]),
        blocked_by: Ok(None),
        policies: Ok(Some(policies(&["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryReadOnly"]))),
        subnets: Ok(vec![subnet("a"), subnet("b")]),
        vpc_endpoints: Ok(Vec::new()),
        nat_addresses: Ok(BTreeMap::from([("nat-1".into(), vec!["198.51.100.7".parse().unwrap()])])),
        machines: Ok(vec![machine]),
        endpoint: Ok(Endpoint { is_private: true, public_cidrs: Vec::new(), security_groups: vec!["sg-1".into()] }),
        security_groups: Ok(["sg-1", "sg-nodes"].map(|id| (id.into(), group())).into()),
        consoles: BTreeMap::from([("i-1".into(), Ok(Console::read(HEALTHY_BOOT, &world.facts.group.spec)))]),
        ..Evidence::default()
    }
}

fn route(destination: &str, target: &str) -> Route {
    Route { destination: destination.into(), target: target.into(), is_blackhole: false }
}

fn https(peer: Peer) -> Permit {
    Permit { ports: 443..=443, peer }
}

fn cidr(block: &str) -> Permit {
    https(Peer::Cidr(block.into()))
}

fn launch(state: LaunchState) -> Launch {
    Launch { began: at(0), state }
}

fn refused(text: &str) -> Launch {
    launch(LaunchState::Failed(text.into()))
}

fn policies(names: &[&str]) -> Policies {
    Policies {
        managed: names.iter().map(|name| format!("arn:aws:iam::aws:policy/{name}")).collect(),
        inline: Vec::new(),
    }
}

impl World {
    fn launches(&mut self, launches: impl Into<Vec<Launch>>) {
        self.evidence.launches = Ok(launches.into());
    }

    fn subnet(&mut self, index: usize) -> &mut Subnet {
        &mut self.evidence.subnets.as_mut().unwrap()[index]
    }

    fn machine(&mut self) -> &mut Machine {
        &mut self.evidence.machines.as_mut().unwrap()[0]
    }

    fn policies(&mut self) -> &mut Policies {
        self.evidence.policies.as_mut().unwrap().as_mut().unwrap()
    }

    fn security_group(&mut self, id: &str) -> &mut SecurityGroup {
        self.evidence.security_groups.as_mut().unwrap().get_mut(id).unwrap()
    }

    fn is_public_for(&mut self, block: &str) {
        let endpoint = self.evidence.endpoint.as_mut().unwrap();
        (endpoint.is_private, endpoint.public_cidrs) = (false, vec![block.into()]);
    }

    fn console_says(&mut self, text: &str) {
        let console = Console::read(&format!("{HEALTHY_BOOT}{text}\n"), &self.facts.group.spec);
        self.evidence.consoles.insert("i-1".into(), Ok(console));
    }

    fn kubelet_says(&mut self, text: &str) {
        self.evidence.kubelets.insert("node-1".into(), Ok(text.into()));
    }

    /// The reasons of the checks that have failed.
    fn causes(&self) -> Vec<&str> {
        let failed = self.status().diagnosis.iter().filter(|check| check.result == CheckResult::Failed);
        failed.map(|check| check.reason.as_deref().unwrap()).collect()
    }

    fn check(&self, name: &str) -> &Check {
        self.status().diagnosis.iter().find(|check| check.name == name).unwrap()
    }
}
