//! NodeGroups: observe, let `drover_core::group` decide, act.

mod act;
mod controller;
mod evidence;
mod fact_cache;
mod failures;
mod interruptions;
mod observe;
mod reader;
mod slots;
mod stacks;

pub(crate) use self::controller::GroupController;
pub(crate) use self::interruptions::InterruptionController;
pub use self::reader::FactReader;
pub use self::stacks::read_stacks;
