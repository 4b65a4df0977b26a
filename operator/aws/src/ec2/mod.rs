mod calls;
mod machines;
mod network;
mod notices;
