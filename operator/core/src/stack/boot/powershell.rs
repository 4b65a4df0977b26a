//! Writing PowerShell.

pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
