mod adopting;
mod describing;
mod leaving;
mod overrides;
