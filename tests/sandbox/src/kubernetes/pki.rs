//! Certificates and kubeconfigs. Keys are P-256, which costs next to nothing to make.

use anyhow::Result;
use base64::prelude::*;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use serde_json::{Value, json};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// Both in PEM.
pub struct KeyedCertificate {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn new(name: &str) -> Result<Self> {
        let mut params = subject(&format!("{name} authority"), &[])?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        Ok(Self(CertifiedIssuer::self_signed(params, KeyPair::generate()?)?))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn server_identity(&self) -> Result<KeyedCertificate> {
        self.sign(subject("server", &["127.0.0.1", "localhost"])?, ExtendedKeyUsagePurpose::ServerAuth)
    }

    /// A kubeconfig's `user` in `system:masters`.
    pub fn administrator(&self, username: &str) -> Result<Value> {
        let mut params = subject(username, &[])?;
        params.distinguished_name.push(DnType::OrganizationName, "system:masters");
        let identity = self.sign(params, ExtendedKeyUsagePurpose::ClientAuth)?;
        Ok(json!({
            "client-certificate-data": BASE64_STANDARD.encode(identity.certificate),
            "client-key-data": BASE64_STANDARD.encode(identity.key),
        }))
    }

    fn sign(&self, mut params: CertificateParams, purpose: ExtendedKeyUsagePurpose) -> Result<KeyedCertificate> {
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok(KeyedCertificate { certificate: params.signed_by(&key, &self.0)?.pem(), key: key.serialize_pem() })
    }
}

fn subject(common_name: &str, hosts: &[&str]) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts.iter().map(ToString::to_string).collect::<Vec<_>>())?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    Ok(params)
}

pub fn kubeconfig(name: &str, url: &str, authority_pem: &str, user: &Value) -> Value {
    let cluster = json!({"server": url, "certificate-authority-data": BASE64_STANDARD.encode(authority_pem)});
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    })
}
