//! Enough of PowerShell to follow a bootstrap. Scripts are interpreted against a pretend disk.
//!
//! Of the statements with blocks, `try` is followed, and `if` where it asks for `$?` or one variable. Others are skipped.

mod syntax;

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};

use self::syntax::{Piece, Statement, Token};

const DEEPEST: u32 = 16;

/// What a script has done.
#[derive(Default)]
pub struct Trace {
    /// Each as its words.
    pub commands: Vec<Vec<String>>,
    /// The arguments of each call of the image's script, under whichever name it had by then.
    pub calls: Vec<Vec<String>>,
    /// What ended it early.
    pub error: Option<anyhow::Error>,
}

enum File {
    OfImage,
    Script(String),
}

/// Why a list of statements ends early.
enum Stop {
    Exit { succeeded: bool },
    Throw(anyhow::Error),
}

struct Session {
    /// By lower-cased path.
    disk: BTreeMap<String, File>,
    /// By lower-cased name.
    variables: BTreeMap<String, String>,
    arguments: Vec<String>,
    /// `$?`.
    succeeded: bool,
    depth: u32,
    trace: Trace,
}

/// Runs user data on a disk that has the image's script at this path.
pub fn run(script: &str, image_script: &str) -> Trace {
    let variables = [("env:programfiles", r"C:\Program Files"), ("env:temp", r"C:\Windows\Temp")];
    let mut session = Session {
        disk: [(image_script.to_lowercase(), File::OfImage)].into(),
        variables: variables.map(|(name, value)| (name.into(), value.into())).into(),
        arguments: Vec::new(),
        succeeded: true,
        depth: 0,
        trace: Trace::default(),
    };
    if let Err(Stop::Throw(error)) = session.run_script(script) {
        session.trace.error = Some(error);
    }
    session.trace
}

impl Session {
    /// Says whether it succeeded: `exit` ends only the script that it is in.
    fn run_script(&mut self, script: &str) -> Result<bool, Stop> {
        if self.depth >= DEEPEST {
            return Err(Stop::Throw(anyhow!("The script failed due to call depth overflow.")));
        }
        let statements = syntax::parse(script).map_err(Stop::Throw)?;
        self.depth += 1;
        let outcome = self.run_block(&statements);
        self.depth -= 1;
        match outcome {
            Ok(()) => Ok(true),
            Err(Stop::Exit { succeeded }) => Ok(succeeded),
            Err(thrown) => Err(thrown),
        }
    }

    fn run_block(&mut self, statements: &[Statement]) -> Result<(), Stop> {
        statements.iter().try_for_each(|statement| self.run_statement(statement))
    }

    fn run_statement(&mut self, Statement { target, tokens }: &Statement) -> Result<(), Stop> {
        let words = self.words(tokens);
        if let Some((name, appends)) = target {
            let old = if *appends { self.variables.remove(name) } else { None };
            self.variables.insert(name.clone(), old.unwrap_or_default() + &words.join(" "));
            self.succeeded = true;
            return Ok(());
        }
        let Some(keyword) = words.first().map(|word| word.to_lowercase()) else { return Ok(()) };
        match (keyword.as_str(), &tokens[1..]) {
            ("if", [Token::Group(condition), Token::Block(then), ..]) if self.holds(condition) => {
                self.run_block(then)?;
            }
            ("try", [Token::Block(attempt), rest @ ..]) => match (self.run_block(attempt), rest) {
                (Err(Stop::Throw(_)), [_, Token::Block(handler), ..])
                    if words.get(1).is_some_and(|it| it == "catch") =>
                {
                    self.run_block(handler)?;
                }
                (outcome, _) => outcome?,
            },
            ("param", [Token::Group(declared)]) => self.bind(declared),
            _ if tokens.iter().any(|token| matches!(token, Token::Block(_))) => {}
            _ => self.succeeded = self.call(words)?,
        }
        Ok(())
    }

    fn holds(&self, condition: &[Statement]) -> bool {
        let [Statement { tokens, .. }] = condition else { return false };
        let (is_negated, operand) = match &tokens[..] {
            [Token::Word(not), Token::Word(operand)] if self.text(not) == "-not" => (true, operand),
            [Token::Word(operand)] => (false, operand),
            _ => return false,
        };
        match &operand[..] {
            [Piece::Variable(name)] if name == "?" => self.succeeded != is_negated,
            [Piece::Variable(_)] => self.text(operand).is_empty() == is_negated,
            _ => false,
        }
    }

    /// Takes the named arguments that are declared. The others stay in `$args`.
    fn bind(&mut self, declared: &[Statement]) {
        let tokens = declared.iter().flat_map(|statement| &statement.tokens);
        for piece in tokens.flat_map(|token| if let Token::Word(pieces) = token { &pieces[..] } else { &[] }) {
            let Piece::Variable(name) = piece else { continue };
            let given = self.arguments.windows(2).position(|pair| pair[0].to_lowercase() == format!("-{name}"));
            let value = given.and_then(|at| self.arguments.drain(at..at + 2).next_back());
            self.variables.insert(name.clone(), value.unwrap_or_default());
        }
    }

    /// Says whether it succeeded. A command that is not known here does.
    fn call(&mut self, mut words: Vec<String>) -> Result<bool, Stop> {
        let shares_variables = words[0] == ".";
        if words.len() > 1 && (shares_variables || words[0] == "&") {
            words.remove(0);
        }
        self.trace.commands.push(words.clone());
        let (name, arguments) = (words[0].to_lowercase(), words.split_off(1));
        match (name.as_str(), &arguments[..]) {
            ("exit", status) => return Err(Stop::Exit { succeeded: status.iter().all(|status| status == "0") }),
            ("throw", message) => return Err(Stop::Throw(anyhow!(message.join(" ")))),
            ("cmd" | "cmd.exe", [_, exit, status]) if exit == "exit" => return Ok(status == "0"),
            ("set-content", [path, text]) => _ = self.disk.insert(path.to_lowercase(), File::Script(text.clone())),
            ("remove-item", [path]) => _ = self.disk.remove(&path.to_lowercase()),
            ("move-item", [from, to]) => {
                let file = self.disk.remove(&from.to_lowercase());
                self.disk.extend(file.map(|file| (to.to_lowercase(), file)));
            }
            _ => match self.disk.get(&name) {
                Some(File::OfImage) => self.trace.calls.push(arguments),
                Some(File::Script(script)) => return self.run_file(&script.clone(), arguments, shares_variables),
                None => {}
            },
        }
        Ok(true)
    }

    fn run_file(&mut self, script: &str, arguments: Vec<String>, shares_variables: bool) -> Result<bool, Stop> {
        let (variables, callers) = (self.variables.clone(), std::mem::replace(&mut self.arguments, arguments));
        let outcome = self.run_script(script);
        self.arguments = callers;
        if !shares_variables {
            self.variables = variables;
        }
        outcome
    }

    fn words(&self, tokens: &[Token]) -> Vec<String> {
        let mut words = Vec::new();
        for token in tokens {
            let Token::Word(pieces) = token else { continue };
            match self.text(pieces) {
                word if word == "@args" => words.extend(self.arguments.clone()),
                // Streams that are merged are no arguments.
                word if word.len() == 4 && word.ends_with(">&1") => {}
                word => words.push(word),
            }
        }
        words
    }

    fn text(&self, pieces: &[Piece]) -> String {
        let texts = pieces.iter().map(|piece| match piece {
            Piece::Text(text) => text.as_str(),
            Piece::Variable(name) => self.variables.get(name).map_or("", String::as_str),
        });
        texts.collect()
    }
}
