//! The network path to a cluster's endpoint: a TCP relay that a test can cut.

use std::net::SocketAddr;

use anyhow::Result;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::loopback::loopback_listener;

pub struct Gate {
    pub address: SocketAddr,
    is_open: watch::Sender<bool>,
}

impl Gate {
    pub fn open(target: SocketAddr) -> Result<Self> {
        let listener = TcpListener::from_std(loopback_listener()?)?;
        let address = listener.local_addr()?;
        let (is_open, state) = watch::channel(true);
        tokio::spawn(async move {
            loop {
                if let Ok((client, _)) = listener.accept().await {
                    tokio::spawn(relay(client, target, state.clone()));
                }
            }
        });
        Ok(Self { address, is_open })
    }

    pub fn set_open(&self, open: bool) {
        self.is_open.send_if_modified(|is_open| std::mem::replace(is_open, open) != open);
    }

    /// Breaks the open connections, and admits new ones as before.
    pub fn break_connections(&self) {
        self.is_open.send_modify(|_| {});
    }
}

async fn relay(mut client: TcpStream, target: SocketAddr, mut is_open: watch::Receiver<bool>) {
    if !*is_open.borrow_and_update() {
        return;
    }
    let copy = async {
        let mut server = TcpStream::connect(target).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await
    };
    tokio::select! {
        biased;
        _ = is_open.changed() => {}
        _ = copy => {}
    }
}
