//! Enough of PowerShell to follow a bootstrap: its strings, variables and command lines.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

use anyhow::{Context, Result};

const UNTERMINATED: &str = "ParserError: The string is missing the terminator";

/// The commands of a script, each as its words. PowerShell runs none of a script that does not parse.
pub fn commands(script: &str) -> Result<Vec<Vec<String>>> {
    let variables = [("env:programfiles".into(), r"C:\Program Files".into())].into();
    let mut reader = Reader { text: script.chars().peekable(), variables };
    let mut commands = Vec::new();
    while reader.text.peek().is_some() {
        let target = reader.assigned_variable();
        let mut words = reader.statement()?;
        if let Some(name) = target {
            reader.variables.insert(name, words.join(" "));
            continue;
        }
        if words.first().is_some_and(|first| first == "&") {
            words.remove(0);
        }
        commands.extend(Some(words).filter(|words| !words.is_empty()));
    }
    Ok(commands)
}

struct Reader<'a> {
    text: Peekable<Chars<'a>>,
    /// By lower-cased name.
    variables: BTreeMap<String, String>,
}

impl Reader<'_> {
    /// Takes `$name =` or `[type]$name =`, if the statement begins so.
    fn assigned_variable(&mut self) -> Option<String> {
        let mut ahead = self.text.clone();
        take_while(&mut ahead, is_blank);
        if ahead.next_if_eq(&'[').is_some() {
            take_while(&mut ahead, char::is_alphanumeric);
            ahead.next_if_eq(&']')?;
        }
        ahead.next_if_eq(&'$')?;
        let name = take_while(&mut ahead, is_of_name);
        take_while(&mut ahead, is_blank);
        ahead.next_if_eq(&'=')?;
        self.text = ahead;
        Some(name.to_lowercase())
    }

    fn statement(&mut self) -> Result<Vec<String>> {
        let (mut words, mut word) = (Vec::new(), None::<String>);
        while let Some(next) = self.text.next().filter(|c| !"\n;".contains(*c)) {
            let piece = match next {
                '#' if word.is_none() => {
                    take_while(&mut self.text, |c| c != '\n');
                    continue;
                }
                _ if is_blank(next) || (next == '`' && self.text.next_if_eq(&'\n').is_some()) => {
                    words.extend(word.take());
                    continue;
                }
                '\'' | '"' => self.string(next)?,
                _ => self.unquoted(next),
            };
            word.get_or_insert_default().push_str(&piece);
        }
        words.extend(word);
        // Streams that are merged are no arguments.
        words.retain(|word| !word.ends_with(">&1"));
        Ok(words)
    }

    /// Within a string, its quote is written twice.
    fn string(&mut self, quote: char) -> Result<String> {
        let mut string = String::new();
        loop {
            match self.text.next().context(UNTERMINATED)? {
                next if next == quote && self.text.next_if_eq(&quote).is_none() => return Ok(string),
                next if quote == '"' => string.push_str(&self.unquoted(next)),
                next => string.push(next),
            }
        }
    }

    /// What begins with this character, outside single quotes.
    fn unquoted(&mut self, first: char) -> String {
        match first {
            '`' => self.text.next().map(|c| if c == 'n' { '\n' } else { c }).into_iter().collect(),
            '$' => {
                let is_braced = self.text.next_if_eq(&'{').is_some();
                let name = take_while(&mut self.text, is_of_name).to_lowercase();
                self.text.next_if(|c| is_braced && *c == '}');
                if name.is_empty() { "$".into() } else { self.variables.get(&name).cloned().unwrap_or_default() }
            }
            _ => first.into(),
        }
    }
}

fn take_while(text: &mut Peekable<Chars>, belongs: impl Fn(char) -> bool) -> String {
    std::iter::from_fn(|| text.next_if(|c| belongs(*c))).collect()
}

fn is_blank(character: char) -> bool {
    " \t\r".contains(character)
}

fn is_of_name(character: char) -> bool {
    character.is_alphanumeric() || "_:".contains(character)
}
