mod adopting;
mod describing;
pub mod eksctl;
mod importing;
mod leaving;
