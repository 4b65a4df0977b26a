//! The multipart documents that cloud-init and nodeadm read.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::text::short_hash;

pub struct Part {
    headers: &'static str,
    body: String,
}

impl Part {
    pub fn node_config(body: String) -> Self {
        Self { headers: "Content-Type: application/node.eks.aws", body }
    }

    pub fn script(text: &str) -> Self {
        let body = executable(text);
        if body.is_ascii() && !body.contains('\r') {
            return Self { headers: "Content-Type: text/x-shellscript; charset=\"us-ascii\"", body };
        }
        // Anything else would be changed on its way through a mail parser.
        let lines: Vec<_> = body.as_bytes().chunks(57).map(|line| BASE64_STANDARD.encode(line)).collect();
        let headers = "Content-Type: text/x-shellscript; charset=\"utf-8\"\nContent-Transfer-Encoding: base64";
        Self { headers, body: lines.join("\n") }
    }
}

/// For bash, unless it names its interpreter.
pub fn executable(text: &str) -> String {
    if text.starts_with("#!") { text.to_owned() } else { format!("#!/bin/bash\n{text}\n") }
}

/// Whether a document that [`document`] made has this script as a whole part.
pub fn has_script(document: &str, text: &str) -> bool {
    let Part { headers, body } = Part::script(text);
    delimiter(document).is_some_and(|delimiter| document.contains(&format!("{headers}\n\n{body}{delimiter}")))
}

/// `None` if there are no parts.
pub fn document(parts: &[Part]) -> Option<String> {
    let mut boundary = String::from("DROVER-BOUNDARY");
    while let Some(part) = parts.iter().find(|part| part.body.contains(&boundary)) {
        boundary = format!("DROVER-{}", short_hash(&format!("{boundary}{}", part.body)));
    }
    let mut text = format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"{boundary}\"\n\n");
    for Part { headers, body } in parts {
        _ = writeln!(text, "--{boundary}\n{headers}\n\n{body}");
    }
    (!parts.is_empty()).then(|| format!("{text}--{boundary}--\n"))
}

/// What stands between the parts of a document that [`document`] made. It begins a line, as no later label can.
pub fn delimiter(document: &str) -> Option<String> {
    document.lines().find(|line| line.starts_with("--")).map(|line| format!("\n{line}"))
}
