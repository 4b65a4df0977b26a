//! cloud-init, which runs the scripts in user data on Amazon Linux and Ubuntu.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use mailparse::{MailHeaderMap, ParsedMail};
use serde_json::Value;

use super::Host;
use super::shell::Shell;
use crate::aws::ec2::Family;
use crate::kubernetes::{items, text};

pub const SCRIPTS_FAILED: &str = "cloud-init[2741]: cc_scripts_user.py[WARNING]: Failed to run module scripts-user \
                                  (scripts in /var/lib/cloud/instance/scripts)";
const SCRIPT: &str = "text/x-shellscript";
const CONFIG: &str = "text/cloud-config";

pub struct Part {
    /// Empty if user data is no MIME document, and begins as nothing that cloud-init knows.
    pub media_type: String,
    pub body: String,
}

pub fn parts(user_data: &[u8]) -> Result<Vec<Part>> {
    let mut bytes = user_data.to_vec();
    if user_data.starts_with(&[0x1f, 0x8b]) {
        bytes.clear();
        GzDecoder::new(user_data).read_to_end(&mut bytes).context("the gzip data is corrupt")?;
    }
    let body = String::from_utf8_lossy(&bytes).into_owned();
    let Some(mail) = mailparse::parse_mail(&bytes).ok().filter(|mail| mail.ctype.mimetype == "multipart/mixed") else {
        let kinds = [("#!", SCRIPT), ("#cloud-config", CONFIG)];
        let media_type = kinds.iter().find(|(start, _)| body.starts_with(start)).map_or("", |(_, kind)| kind).into();
        return Ok(Some(Part { media_type, body }).filter(|part| !part.body.is_empty()).into_iter().collect());
    };
    let boundary = mail.ctype.params.get("boundary").context("the MIME document has no boundary")?;
    ensure!(body.lines().any(|line| line == format!("--{boundary}--")), "the MIME document lacks its closing boundary");
    mail.subparts.iter().map(part).collect()
}

fn part(mail: &ParsedMail) -> Result<Part> {
    let (media_type, mut body) = (mail.ctype.mimetype.clone(), String::from_utf8(mail.get_body_raw()?)?);
    // Python's mail parser spoils other characters unless the part is encoded.
    if media_type == SCRIPT && mail.headers.get_first_value("Content-Transfer-Encoding").is_none() {
        body = body.replace(|c: char| !c.is_ascii(), "?");
    }
    Ok(Part { media_type, body })
}

/// A script that fails does not stop the next. EKS's own comes last.
pub fn run(host: &mut Host) {
    let (launch, family) = (&host.instance.launch, host.instance.image.family);
    let mut is_well = true;
    match parts(&launch.user_data) {
        Ok(parts) => {
            for Part { media_type, body } in parts {
                is_well &= match media_type.as_str() {
                    SCRIPT | "text/cloud-boothook" => run_script(host, body),
                    CONFIG => configure(host, &body),
                    _ => true,
                };
            }
        }
        Err(error) => host.console.push(format!("cloud-init: Failed to read user data: {error:#}")),
    }
    if let Some(script) = launch.eks_user_data.as_ref().filter(|_| family != Family::AmazonLinux2023) {
        is_well &= Shell::new(host).run_to_end(script);
    }
    if !is_well {
        host.console.push(SCRIPTS_FAILED.into());
    }
}

fn run_script(host: &mut Host, script: String) -> bool {
    let shebang = script.split('\n').next().and_then(|line| line.strip_prefix("#!"));
    let is_shell = |line: &str| line.split([' ', '/']).any(|word| word == "bash" || word == "sh");
    let succeeded = match shebang {
        // Only Amazon Linux 2 hands such a file to the shell.
        None if host.instance.image.family != Family::AmazonLinux2 => {
            host.console.push("cloud-init: Exec format error. Missing #! in script?".into());
            false
        }
        Some(line) if !is_shell(line) => !line.ends_with('\r'),
        _ => Shell::new(host).run_to_end(&script),
    };
    host.scripts.push(script);
    succeeded
}

fn configure(host: &mut Host, document: &str) -> bool {
    let Ok(config) = serde_norway::from_str::<Value>(document) else { return false };
    for file in items(&config["write_files"]) {
        host.disk.insert(text(&file["path"]).into(), text(&file["content"]).into());
    }
    let line = |command: &Value| match command {
        Value::Array(words) => shlex::try_join(words.iter().map(text)).unwrap_or_default(),
        _ => text(command).into(),
    };
    let lines: Vec<_> = items(&config["runcmd"]).iter().map(line).collect();
    run_script(host, format!("#!/bin/sh\n{}\n", lines.join("\n")))
}
