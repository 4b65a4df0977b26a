mod adopting;
mod describing;
pub mod eksctl;
mod leaving;
