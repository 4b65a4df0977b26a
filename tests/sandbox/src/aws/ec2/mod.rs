//! EC2: networks, images, instance types, launch templates and instances.

mod api;
mod filters;
mod images;
mod instance;
mod instance_types;
mod launch_template;
mod network;

pub use self::api::ACTIONS;
pub use self::filters::{Filters, tag_values};
pub use self::images::{Family, Image, Images};
pub use self::instance::{Instance, InstanceState};
pub use self::instance_types::{Architecture, InstanceType};
pub use self::launch_template::{Launch, LaunchTemplate, TemplateChoice};
pub use self::network::{Network, SecurityGroup, Subnet, SubnetKind};
