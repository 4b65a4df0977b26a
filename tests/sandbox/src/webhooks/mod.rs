//! The server that the API servers call, to sign users in and to admit writes.

mod access;
mod aws_auth;
mod interception;

use std::net::TcpListener;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::post;
use axum_server::tls_rustls::RustlsConfig;

pub use self::aws_auth::install_admission;
pub use self::interception::intercept_writes;
use crate::kubernetes::KeyedCertificate;
use crate::world::World;

pub async fn serve(world: &Arc<World>, listener: TcpListener, identity: KeyedCertificate) -> Result<()> {
    let router = Router::new()
        .route("/{cluster}/authenticate", post(access::authenticate))
        .route("/{cluster}/authorize", post(access::authorize))
        .route("/{cluster}/admit", post(aws_auth::admit))
        .route("/{cluster}/intercept", post(interception::review))
        // A review holds two copies of a ConfigMap of up to a megabyte, escaped.
        .layer(DefaultBodyLimit::max(16 << 20))
        .with_state(world.clone());
    let tls = RustlsConfig::from_pem(identity.certificate.into_bytes(), identity.key.into_bytes()).await?;
    let server = axum_server::from_tcp_rustls(listener, tls)?;
    let server = server.map(|acceptor| acceptor.acceptor(axum_server::accept::NoDelayAcceptor::new()));
    tokio::spawn(server.serve(router.into_make_service()));
    Ok(())
}
