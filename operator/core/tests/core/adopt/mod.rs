mod adopting;
mod describing;
mod leaving;
