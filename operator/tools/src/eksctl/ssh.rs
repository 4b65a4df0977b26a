//! SSH as eksctl means it.

use drover_crds::Ssh;
use serde_json::json;

use super::draft::Draft;
use super::log::Log;

const DEFAULT_PATH: &str = "~/.ssh/id_rsa.pub";

/// eksctl opens port 22 whatever the system, and outside private subnets opens it to everyone.
pub fn write_out_rules(draft: &mut Draft, log: &mut Log) {
    let has_key = draft.has("ssh.publicKey") || draft.has("ssh.publicKeyName");
    if !draft.get("ssh.allow").as_bool().unwrap_or(has_key) {
        draft.discard("ssh.sourceSecurityGroupIds", "SSH is not allowed", log);
        return;
    }
    if draft.get("amiFamily").as_str().is_some_and(|family| family.starts_with("Windows")) {
        draft.default("ssh.port", 22);
    }
    let has_sources = draft.has("ssh.sourceSecurityGroupIds") || draft.has("ssh.sourceCIDRs");
    if !has_sources && *draft.get("privateNetworking") != true {
        draft.set("ssh.sourceCIDRs", json!(Ssh::EVERYONE));
        let message =
            "is open to the internet, as in eksctl; narrow ssh.sourceCIDRs, or remove that to admit only the VPC";
        log.note(&draft.origin_of("ssh"), message);
    }
}

/// eksctl reads a public key from a file. The operator cannot, so the key goes into the resource.
pub fn read_key(draft: &mut Draft, read: &dyn Fn(&str) -> Result<String, String>, log: &mut Log) {
    // Whatever else the file holds, such as the private half, must never be printed.
    let read_public = |path: &str| match read(path)?.trim() {
        key if key.starts_with("ssh-") && !key.contains('\n') => Ok(key.to_owned()),
        _ => Err(String::from("it is not one RSA or Ed25519 public key")),
    };
    let allow = draft.get("ssh.allow").as_bool();
    let has_key = draft.has("ssh.publicKey") || draft.has("ssh.publicKeyName");
    let Some(path) = draft.get("ssh.publicKeyPath").as_str().map(String::from) else {
        if allow == Some(true) && !has_key {
            let origin = draft.origin_of("ssh.allow");
            let message = match read_public(DEFAULT_PATH).map(|key| draft.set("ssh.publicKey", key)) {
                Ok(()) => {
                    format!("names no key, so as in eksctl your {DEFAULT_PATH} is used; check that it is the one")
                }
                Err(why) => format!("names no key, and {DEFAULT_PATH} cannot be used ({why}); add ssh.publicKey"),
            };
            log.warn(&origin, message);
        }
        return;
    };

    let origin = draft.origin_of("ssh.publicKeyPath");
    draft.take("ssh.publicKeyPath");
    if allow == Some(false) {
        return log.note(&origin, "not carried over, since allow is false");
    }
    if has_key {
        return log.lose(&origin, "not carried over, since ssh names another key too; keep one of them");
    }
    draft.set("ssh.allow", true);
    match read_public(&path) {
        Ok(key) => draft.set("ssh.publicKey", key),
        Err(why) => {
            log.lose(&origin, format!("not carried over, since {path} cannot be used ({why}); add ssh.publicKey"));
        }
    }
}
