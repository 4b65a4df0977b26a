//! Recognising a file that Helm, Jinja or envsubst should have rendered first.

/// aws-auth's own templates, which are meant to stay.
const IDENTITY_TEMPLATES: [&str; 5] =
    ["{{AccountID}}", "{{SessionName}}", "{{SessionNameRaw}}", "{{AccessKeyID}}", "{{EC2PrivateDNSName}}"];

/// What to say of a text that holds a template's placeholder. Scripts hold the like on purpose, so do not ask of them.
pub fn placeholder(text: &str) -> Option<String> {
    let found = enclosed(text, "{{", "}}")
        .find(|found| !IDENTITY_TEMPLATES.contains(found))
        .map(|found| (found, "Helm or Jinja"))
        .or_else(|| enclosed(text, "{%", "%}").next().map(|found| (found, "Jinja")))
        .or_else(|| enclosed(text, "${", "}").next().or_else(|| variable(text)).map(|found| (found, "envsubst")));
    found.map(|(found, tool)| format!("{found} is an unrendered template; render the file first, as with {tool}"))
}

/// What to say of a line that YAML cannot read because of its braces.
pub(super) fn in_line(line: &str) -> Option<String> {
    let line = line.split(" #").next().filter(|line| !line.trim_start().starts_with('#'))?;
    let unquoted = |template: &&str| line.contains(&format!(" {template}"));
    placeholder(line).or_else(|| {
        let template = IDENTITY_TEMPLATES.into_iter().find(unquoted)?;
        Some(format!("YAML takes {template} for a map; put the value in quotes"))
    })
}

fn enclosed<'a>(text: &'a str, open: &'a str, close: &'a str) -> impl Iterator<Item = &'a str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let start = rest.find(open)?;
        let (found, after) = rest[start..].split_at(open.len() + rest[start + open.len()..].find(close)? + close.len());
        rest = after;
        Some(found)
    })
}

/// `$CLUSTER_NAME`, but not `$Latest` or `$5`.
fn variable(text: &str) -> Option<&str> {
    text.match_indices('$').find_map(|(start, _)| {
        let name = text[start + 1..].split(|it: char| !it.is_ascii_alphanumeric() && it != '_').next()?;
        let is_variable = name.len() > 1
            && name.starts_with(|first: char| first.is_ascii_uppercase())
            && !name.contains(|it: char| it.is_ascii_lowercase());
        is_variable.then(|| &text[start..=start + name.len()])
    })
}
