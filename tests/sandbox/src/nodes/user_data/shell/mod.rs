//! Enough of bash to follow a bootstrap. Scripts are interpreted against a pretend disk, and nothing is ever executed.
//!
//! Quoting, variables and lists are as in bash. Conditionals, loops and functions are skipped whole.

mod programs;
mod syntax;

use std::collections::{BTreeMap, BTreeSet};

use self::syntax::{Command, Link, Piece, Word};
use super::Host;

const DEEPEST: u32 = 16;

/// An exit status: of a command after which the script goes on, or else of one that ends it.
type Status = Result<u8, u8>;

pub struct Shell<'h, 'c> {
    host: &'h mut Host<'c>,
    pub variables: BTreeMap<String, String>,
    exported: BTreeSet<String>,
    /// Of `set`: `e` and `u`.
    options: BTreeSet<char>,
    output: String,
    depth: u32,
}

impl<'h, 'c> Shell<'h, 'c> {
    pub fn new(host: &'h mut Host<'c>) -> Self {
        let (variables, exported, options) = Default::default();
        Self { host, variables, exported, options, output: String::new(), depth: 0 }
    }

    /// Runs a script as the whole of a process whose output is the console, and says whether it succeeded.
    pub fn run_to_end(&mut self, script: &str) -> bool {
        let (Ok(status) | Err(status)) = self.run(script);
        self.host.console.extend(std::mem::take(&mut self.output).lines().map(String::from));
        status == 0
    }

    fn run(&mut self, script: &str) -> Status {
        if self.depth >= DEEPEST {
            return Err(self.complain("maximum nesting level exceeded", 1));
        }
        self.depth += 1;
        let (commands, is_whole) = syntax::parse(script);
        let status = self.run_list(&commands);
        self.depth -= 1;
        if is_whole {
            status
        } else {
            status.and_then(|_| Err(self.complain("syntax error: unexpected end of file", 2)))
        }
    }

    fn run_list(&mut self, commands: &[Command]) -> Status {
        let (mut status, mut piped, mut blocks) = (0, String::new(), 0);
        for (index, command) in commands.iter().enumerate() {
            let is_ruled_out = command.link == if status == 0 { Link::Or } else { Link::And };
            if is_in_block(command, &mut blocks) || is_ruled_out {
                continue;
            }
            let next = commands.get(index + 1).map_or(Link::Line, |next| next.link);
            let earlier = std::mem::take(&mut self.output);
            let outcome = self.execute(command, std::mem::take(&mut piped));
            let printed = std::mem::replace(&mut self.output, earlier);
            *(if next == Link::Pipe { &mut piped } else { &mut self.output }) += &printed;
            status = outcome?;
            if status != 0 && next == Link::Line && self.options.contains(&'e') {
                return Err(status);
            }
        }
        Ok(status)
    }

    fn execute(&mut self, command: &Command, piped: String) -> Status {
        let (mut words, mut assignments) = (Vec::new(), Vec::new());
        for word in &command.words {
            let declares = words.first().is_none_or(|name: &String| programs::DECLARATIONS.contains(&name.as_str()));
            if declares && is_assignment(word.bare_start()) {
                let list = if words.is_empty() { &mut assignments } else { &mut words };
                list.push(self.expand(word, false)?.concat());
            } else {
                words.extend(self.expand(word, true)?);
            }
        }
        for assignment in assignments {
            self.declare(&assignment, !words.is_empty());
        }
        let input = command.input.as_ref().map_or(Ok(piped), |word| self.expand(word, false).map(|it| it.concat()))?;
        let Some((target, appends)) = &command.output else { return self.call(&words, &input) };
        let path = self.expand(target, false)?.concat();
        if !appends {
            self.host.disk.insert(path.clone(), String::new());
        }
        let status = self.call(&words, &input);
        self.host.disk.entry(path).or_default().push_str(&std::mem::take(&mut self.output));
        status
    }

    /// The fields that a word comes to. What an unquoted expansion gives is split at blanks.
    fn expand(&mut self, word: &Word, splits: bool) -> Result<Vec<String>, u8> {
        let (mut fields, mut current) = (Vec::new(), None::<String>);
        for (piece, is_quoted) in &word.0 {
            let value = self.value_of(piece)?;
            if *is_quoted || !splits || matches!(piece, Piece::Text(_)) {
                current.get_or_insert_default().push_str(&value);
                continue;
            }
            for character in value.chars() {
                if " \t\n".contains(character) {
                    fields.extend(current.take());
                } else {
                    current.get_or_insert_default().push(character);
                }
            }
        }
        fields.extend(current);
        Ok(fields)
    }

    fn value_of(&mut self, piece: &Piece) -> Result<String, u8> {
        match piece {
            Piece::Text(text) => Ok(text.clone()),
            Piece::Variable(name, default) => match (self.variables.get(name), default) {
                (Some(value), None) => Ok(value.clone()),
                (value, Some(default)) => Ok(value.filter(|value| !value.is_empty()).unwrap_or(default).clone()),
                (None, None) if self.options.contains(&'u') => {
                    Err(self.complain(&format!("{name}: unbound variable"), 1))
                }
                (None, None) => Ok(String::new()),
            },
            Piece::Substitution(script) => Ok(self.run_child(script, true).1.trim_end_matches('\n').into()),
        }
    }

    /// The status and output of a subshell, which has all variables, or of a new process, which has the exported.
    fn run_child(&mut self, script: &str, is_subshell: bool) -> (u8, String) {
        let mut variables = self.variables.clone();
        variables.retain(|name, _| is_subshell || self.exported.contains(name));
        let (exported, depth) = (self.exported.clone(), self.depth);
        let mut child = Shell { variables, exported, depth, ..Shell::new(self.host) };
        let (Ok(status) | Err(status)) = child.run(script);
        (status, child.output)
    }

    /// Takes `NAME=value` or `NAME`.
    fn declare(&mut self, text: &str, exports: bool) {
        let (name, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
        self.variables.extend(value.map(|value| (name.into(), value.into())));
        self.exported.extend(exports.then(|| name.into()));
    }

    fn complain(&mut self, message: &str, status: u8) -> u8 {
        self.host.console.push(format!("bash: {message}"));
        status
    }
}

fn is_assignment(text: &str) -> bool {
    text.split_once('=').is_some_and(|(name, _)| {
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

/// Keeps count of the blocks that are open, and says whether this command is part of one.
fn is_in_block(command: &Command, open: &mut u32) -> bool {
    let was_open = *open > 0;
    let mut starts = command.words.iter().map(Word::bare_start);
    match starts.find(|word| !["then", "else", "do", "!"].contains(word)).unwrap_or_default() {
        "function" if !starts.any(|word| word == "{") => return true,
        "function" | "if" | "for" | "while" | "until" | "case" | "{" => *open += 1,
        "fi" | "done" | "esac" | "}" => *open = open.saturating_sub(1),
        _ => {}
    }
    was_open || *open > 0
}
