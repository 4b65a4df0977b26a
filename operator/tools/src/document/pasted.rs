//! Recognising what comes along when YAML is copied from a web page or a chat.

/// Where in the text, and what to say of it.
pub fn artefact(text: &str) -> Option<(usize, &'static str)> {
    if text.starts_with("```") {
        return Some((0, "this is Markdown's code fence; remove it, and the one at the end"));
    }
    let is_comment = text.trim_start().starts_with('#');
    let found = [":\u{a0}", "-\u{a0}"].into_iter().find_map(|it| text.find(it)).filter(|_| !is_comment)?;
    Some((found + 1, "this is a no-break space; use an ordinary one"))
}
