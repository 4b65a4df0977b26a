//! One process of the real operator, and all that lies between it and the world.

mod aws;
mod ec2;
mod journal;
mod kubernetes;
mod pod;
mod process;

pub use self::pod::OperatorPod;
