//! EC2: networks, images, instance types, launch templates and instances.

mod api;
mod assets;
mod boot;
mod dry_run;
mod filters;
mod health;
mod image_lines;
mod images;
mod instance;
mod instance_types;
mod launch;
mod launch_template;
mod lifecycle;
mod network;
mod security_group;
mod termination;
mod volumes;

pub use self::api::ACTIONS;
pub use self::assets::{Asset, Assets};
pub use self::boot::Boot;
pub use self::filters::{Filters, tag_values};
pub use self::health::{EVENT_CODES, Health, Impairment, ScheduledEvent, StatusCheck};
pub use self::image_lines::Family;
pub use self::images::{Image, ImageFlaw, Images};
pub use self::instance::{Instance, InstanceState};
pub use self::instance_types::{Architecture, InstanceType};
pub use self::launch::{Launch, Market, TemplateVersion};
pub use self::launch_template::{LaunchTemplate, TemplateChoice};
pub use self::lifecycle::{LifecycleAction, SpotNotice, TerminationStage};
pub use self::network::{Network, Subnet, SubnetKind, VPC_CIDR, cidr_contains};
pub use self::security_group::{Direction, Peer, Rule, SecurityGroup};
pub use self::volumes::Volume;
