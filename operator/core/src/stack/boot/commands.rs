//! Running `preBootstrapCommands` on Linux, so that the Node's labels say which have failed.

use std::fmt::Write;

use drover_crds::keys::PRE_BOOTSTRAP;

use super::mime::{Part, executable};
use crate::text::short_hash;

/// cloud-init's folder for this instance, so that an image made from one node carries nothing to the next.
pub const FOLDER: &str = "/var/lib/cloud/instance/drover";

/// The key of the label for the command with this index. A digest would let any pod that reads Nodes guess at a secret.
pub fn failure_label(index: usize) -> String {
    format!("{PRE_BOOTSTRAP}-{index}")
}

/// Each command is a script of its own, as eksctl runs it, so that one's `exit` does not end the next. If any fails,
/// `labelling` runs, and must get the list in `$labels` to the kubelet.
pub fn runner(commands: &[String], labelling: &str) -> Option<Part> {
    if commands.is_empty() {
        return None;
    }
    let mut end = String::from("DROVER-END");
    while let Some(command) = commands.iter().find(|command| command.contains(&end)) {
        end = format!("DROVER-{}", short_hash(&format!("{end}{command}")));
    }
    let mut script = format!("dir={FOLDER} failed=\nmkdir -p $dir\n");
    for (index, command) in commands.iter().enumerate() {
        let body = executable(command);
        _ = writeln!(script, "cat >$dir/{index} <<'{end}'\n{}\n{end}", body.strip_suffix('\n').unwrap_or(&body));
    }
    script.push_str("chmod -R 700 $dir\n");
    for index in 0..commands.len() {
        _ = writeln!(script, "$dir/{index} || failed=$failed,{}=failed", failure_label(index));
    }
    _ = write!(script, "test -n \"$failed\" || exit 0\nlabels={PRE_BOOTSTRAP}=failed$failed\n{labelling}\nexit 1");
    Some(Part::script(&script))
}
