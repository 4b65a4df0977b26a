mod adopting;
mod describing;
mod eksctl;
mod leaving;
