//! Groups that an autoscaler has resized, and edits that leave sizes out.

use serde_json::{Value, json};

use super::merged;
use super::world::World;

pub fn no_sizes() -> Value {
    json!({"minSize": null, "desiredCapacity": null, "maxSize": null})
}

/// A spec, the size that an autoscaler has chosen, an edit, and the minimum, size and maximum that must stay.
pub fn removals() -> [(Value, u32, Value, [u32; 3]); 7] {
    let all = || json!({"minSize": 3, "desiredCapacity": 4, "maxSize": 9});
    [
        (json!({"desiredCapacity": 6}), 6, no_sizes(), [6, 6, 6]),
        (json!({"minSize": 1, "desiredCapacity": 6}), 6, json!({"desiredCapacity": null}), [1, 6, 6]),
        (json!({"minSize": 1, "maxSize": 5}), 5, json!({"maxSize": null}), [1, 5, 5]),
        (json!({"minSize": 1, "maxSize": 5}), 1, json!({"minSize": null}), [1, 1, 5]),
        (all(), 7, json!({"maxSize": null}), [3, 7, 9]),
        (all(), 7, json!({"minSize": null, "maxSize": null}), [3, 7, 9]),
        (all(), 7, no_sizes(), [3, 7, 9]),
    ]
}

pub fn scaled(type_: &str, fields: &Value, size: u32) -> World {
    let mut world = World::ready(merged(json!({"type": type_}), fields.clone()));
    world.autoscale(size);
    world.run();
    world
}
