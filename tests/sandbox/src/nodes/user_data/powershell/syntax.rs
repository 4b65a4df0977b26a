//! PowerShell's strings, variables, blocks and command lines.

use std::iter::Peekable;
use std::str::Chars;

use anyhow::{Context, Result, bail, ensure};

const UNTERMINATED: &str = "ParserError: The string is missing the terminator";

pub enum Piece {
    Text(String),
    /// By its lower-cased name.
    Variable(String),
}

pub enum Token {
    Word(Vec<Piece>),
    /// In braces.
    Block(Vec<Statement>),
    /// In parentheses.
    Group(Vec<Statement>),
}

pub struct Statement {
    /// The variable that it is assigned to, and whether it is appended.
    pub target: Option<(String, bool)>,
    pub tokens: Vec<Token>,
}

/// PowerShell runs none of a script that does not parse.
pub fn parse(script: &str) -> Result<Vec<Statement>> {
    Parser { text: script.chars().peekable() }.statements(None)
}

struct Parser<'a> {
    text: Peekable<Chars<'a>>,
}

impl Parser<'_> {
    fn statements(&mut self, end: Option<char>) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        loop {
            statements.push(Statement { target: self.assigned_variable(), tokens: self.tokens()? });
            match self.text.next() {
                Some('\n' | ';') => {}
                next if next == end => return Ok(statements),
                Some(other) => bail!("ParserError: Unexpected token '{other}'"),
                None => bail!("ParserError: Missing closing '{}'", end.unwrap_or_default()),
            }
        }
    }

    /// Takes `$name =`, `$name +=` or `[type]$name =`, if the statement begins so.
    fn assigned_variable(&mut self) -> Option<(String, bool)> {
        let mut ahead = self.text.clone();
        take_while(&mut ahead, is_blank);
        if ahead.next_if_eq(&'[').is_some() {
            take_while(&mut ahead, char::is_alphanumeric);
            ahead.next_if_eq(&']')?;
        }
        ahead.next_if_eq(&'$')?;
        let name = take_while(&mut ahead, is_of_name);
        take_while(&mut ahead, is_blank);
        let appends = ahead.next_if_eq(&'+').is_some();
        ahead.next_if_eq(&'=')?;
        self.text = ahead;
        Some((name.to_lowercase(), appends))
    }

    fn tokens(&mut self) -> Result<Vec<Token>> {
        let (mut tokens, mut word) = (Vec::new(), None::<Vec<Piece>>);
        while let Some(next) = self.text.next_if(|c| !"\n;})".contains(*c)) {
            let pieces = match next {
                '#' if word.is_none() => {
                    take_while(&mut self.text, |c| c != '\n');
                    continue;
                }
                '{' | '(' => {
                    tokens.extend(word.take().map(Token::Word));
                    tokens.push(if next == '{' {
                        Token::Block(self.statements(Some('}'))?)
                    } else {
                        Token::Group(self.statements(Some(')'))?)
                    });
                    continue;
                }
                _ if is_blank(next) || (next == '`' && self.eat('\n')) => {
                    tokens.extend(word.take().map(Token::Word));
                    continue;
                }
                '@' if self.eat('\'') => vec![Piece::Text(self.here_string()?)],
                '\'' | '"' => self.string(next)?,
                _ => vec![self.unquoted(next)],
            };
            word.get_or_insert_default().extend(pieces);
        }
        tokens.extend(word.map(Token::Word));
        Ok(tokens)
    }

    /// Within a string, its quote is written twice.
    fn string(&mut self, quote: char) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        loop {
            match self.text.next().context(UNTERMINATED)? {
                next if next == quote && !self.eat(quote) => return Ok(pieces),
                next if quote == '"' => pieces.push(self.unquoted(next)),
                next => pieces.push(Piece::Text(next.into())),
            }
        }
    }

    /// The rest of `@'`, up to a line that begins with `'@`.
    fn here_string(&mut self) -> Result<String> {
        take_while(&mut self.text, is_blank);
        ensure!(self.eat('\n'), "ParserError: No characters are allowed after a here-string header");
        let mut text = String::from("\n");
        while !text.ends_with("\n'@") {
            text.push(self.text.next().context(UNTERMINATED)?);
        }
        Ok(text.get(1..text.len() - 3).unwrap_or_default().into())
    }

    /// What begins with this character, outside single quotes.
    fn unquoted(&mut self, first: char) -> Piece {
        match first {
            '`' => Piece::Text(self.text.next().map(|c| if c == 'n' { '\n' } else { c }).into_iter().collect()),
            '$' if self.eat('?') => Piece::Variable("?".into()),
            '$' => {
                let is_braced = self.eat('{');
                let name = take_while(&mut self.text, is_of_name).to_lowercase();
                self.text.next_if(|c| is_braced && *c == '}');
                if name.is_empty() { Piece::Text("$".into()) } else { Piece::Variable(name) }
            }
            _ => Piece::Text(first.into()),
        }
    }

    fn eat(&mut self, expected: char) -> bool {
        self.text.next_if_eq(&expected).is_some()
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
