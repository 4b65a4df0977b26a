//! Running `preBootstrapCommands` on Windows, so that the Node's labels say which have failed.

use std::fmt::Write;
use std::ops::Range;
use std::sync::LazyLock;

use drover_crds::keys::PRE_BOOTSTRAP;
use regex_lite::Regex;

use super::commands::failure_label;
use super::powershell::quoted;

/// What a line begins with if it goes on with the statement before it.
const CONTINUATIONS: [&str; 5] = ["{", "else", "catch", "finally", "until"];

/// Here-strings, strings, comments and escaped characters. Of one that is still open, its first sign is left.
static NOT_CODE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)@'.*?\n'@|@".*?\n"@|'[^']*'|"(`.|[^"`])*"|<#.*?#>|#[^\n]*|`\S"#).expect("the pattern is valid")
});

/// Each command is dot-sourced from a file, so that they share their variables and `exit` ends only that one.
///
/// EKS or an override may be the one to call the image's bootstrap, so after a failure a script that adds the labels
/// takes its place.
pub fn runner(commands: &[String]) -> Option<String> {
    if commands.is_empty() {
        return None;
    }
    let mut script = String::from("$DroverFile = \"$env:TEMP\\drover.ps1\"\n$DroverFailed = ''\n");
    for indices in statements(commands) {
        let text = literal(&format!("{}\nif (-not $?) {{ exit 1 }}", commands[indices.clone()].join("\n")));
        let labels: Vec<_> = indices.map(|index| format!("{}=failed", failure_label(index))).collect();
        _ = writeln!(
            script,
            "Set-Content $DroverFile {text}\ntry {{ . $DroverFile; if (-not $?) {{ throw 'failed' }} }} \
             catch {{ Write-Warning $_; $DroverFailed += ',{}' }}",
            labels.join(",")
        );
    }
    _ = write!(
        script,
        r#"Remove-Item $DroverFile
if ($DroverFailed) {{
$DroverFile = "$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap"
Move-Item "$DroverFile.ps1" "$DroverFile-Image.ps1"
Set-Content "$DroverFile.ps1" "param(`$EKSClusterName, `$KubeletExtraArgs)
& '$DroverFile-Image.ps1' -EKSClusterName `$EKSClusterName @args ``
-KubeletExtraArgs `"--node-labels={PRE_BOOTSTRAP}=failed$DroverFailed `$KubeletExtraArgs`""
}}"#
    );
    Some(script)
}

/// eksctl joins the commands into one script, so a statement may span several. Those stay together, and fail as one.
fn statements(commands: &[String]) -> Vec<Range<usize>> {
    let mut statements: Vec<Range<usize>> = Vec::new();
    for (index, command) in commands.iter().enumerate() {
        let start = command.trim_start().to_lowercase();
        let continues = CONTINUATIONS.iter().any(|word| start.starts_with(word));
        match statements.last_mut() {
            Some(last) if continues || is_unfinished(&commands[last.clone()].join("\n")) => last.end += 1,
            _ => statements.push(index..index + 1),
        }
    }
    statements
}

/// Whether a bracket, a string or a comment is still open, or the last line asks for another.
fn is_unfinished(text: &str) -> bool {
    let code = NOT_CODE.replace_all(text, "x");
    let is_open = |(open, close)| code.matches(open).count() > code.matches(close).count();
    [('{', '}'), ('(', ')')].into_iter().any(is_open)
        || code.contains(['\'', '"'])
        || ["<x", "@x"].iter().any(|start| code.contains(start))
        || code.trim_end().ends_with(['`', '|', ',', '+', '='])
}

/// A here-string leaves the text as it was written, unless the text would end it.
fn literal(text: &str) -> String {
    if text.contains("'@") { quoted(text) } else { format!("@'\n{text}\n'@") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_that_make_up_one_statement_stay_together() {
        for (commands, lengths) in [
            (&["echo \"it's (\"", "echo '{' # it's", "cd C:\\"][..], &[1, 1, 1][..]),
            (&["if ($a) {", "b", "}", "else { c }", "d"], &[4, 1]),
            (&["a `", "-b |", "c", "d"], &[3, 1]),
            (&["$a = @'", "it's", "text", "'@", "b"], &[4, 1]),
            (&["<#", "a", "#>", "b"], &[3, 1]),
        ] {
            let commands: Vec<_> = commands.iter().map(ToString::to_string).collect();
            assert_eq!(statements(&commands).iter().map(Range::len).collect::<Vec<_>>(), lengths, "{commands:?}");
        }
    }
}
