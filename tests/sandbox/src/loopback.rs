//! Ports that only this machine can reach.

use std::net::{Ipv4Addr, TcpListener};

use anyhow::Result;

pub fn loopback_listener() -> Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}
