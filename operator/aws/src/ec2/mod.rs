mod calls;
mod machines;
mod network;
