//! Bash's quoting, and its lists of simple commands.

use std::iter::Peekable;
use std::str::Chars;

#[derive(Debug)]
pub enum Piece {
    Text(String),
    /// With the default of `${name:-default}`.
    Variable(String, Option<String>),
    Substitution(String),
}

/// Each piece, and whether it is quoted.
#[derive(Debug, Default)]
pub struct Word(pub Vec<(Piece, bool)>);

/// What stands between a command and the one before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Link {
    #[default]
    Line,
    And,
    Or,
    Pipe,
}

#[derive(Debug, Default)]
pub struct Command {
    pub link: Link,
    pub words: Vec<Word>,
    /// A here-document or a here-string.
    pub input: Option<Word>,
    /// The file that standard output goes to, and whether it is appended.
    pub output: Option<(Word, bool)>,
}

impl Word {
    /// The text that it begins with, if that is not quoted.
    pub fn bare_start(&self) -> &str {
        match self.0.first() {
            Some((Piece::Text(text), false)) => text,
            _ => "",
        }
    }

    fn push(&mut self, character: char, is_quoted: bool) {
        match self.0.last_mut() {
            Some((Piece::Text(text), quoted)) if *quoted == is_quoted => text.push(character),
            _ => self.0.push((Piece::Text(character.into()), is_quoted)),
        }
    }

    fn push_quoted(&mut self, text: String) {
        self.0.push((Piece::Text(text), true));
    }
}

/// The commands up to the first syntax error, which bash would still run, and whether there is no such error.
pub fn parse(script: &str) -> (Vec<Command>, bool) {
    let mut parser = Parser { text: script.chars().peekable(), commands: Vec::new(), documents: Vec::new() };
    let is_whole = parser.commands().is_some();
    (parser.commands, is_whole)
}

/// Its methods give `None` at a syntax error.
struct Parser<'a> {
    text: Peekable<Chars<'a>>,
    commands: Vec<Command>,
    /// The here-documents that begin on the next line: the index of each one's command, and its delimiter.
    documents: Vec<(usize, Word)>,
}

impl Parser<'_> {
    fn commands(&mut self) -> Option<()> {
        let mut command = Command::default();
        while let Some(&next) = self.text.peek() {
            match next {
                ' ' | '\t' => _ = self.text.next(),
                '#' => drop(self.take_while(|c| c != '\n')),
                '<' | '>' => self.redirection(&mut command, true)?,
                '\n' | ';' | '&' | '|' | '(' | ')' => {
                    self.text.next();
                    let link = match next {
                        '&' if self.text.peek() == Some(&'>') => continue,
                        '&' if self.eat('&') => Link::And,
                        '|' if self.eat('|') => Link::Or,
                        '|' => Link::Pipe,
                        '(' if self.eat(')') => {
                            command.words.insert(0, Word(vec![(Piece::Text("function".into()), false)]));
                            Link::Line
                        }
                        _ => Link::Line,
                    };
                    if !command.words.is_empty() || command.output.is_some() {
                        self.commands.push(std::mem::replace(&mut command, Command { link, ..Command::default() }));
                    }
                    if next == '\n' {
                        self.here_documents()?;
                    }
                }
                _ => {
                    let word = self.word()?;
                    match word.bare_start().parse::<u8>() {
                        Ok(stream) if self.text.peek() == Some(&'>') => self.redirection(&mut command, stream == 1)?,
                        _ => command.words.extend(Some(word).filter(|word| !word.0.is_empty())),
                    }
                }
            }
        }
        self.commands.extend(Some(command).filter(|command| !command.words.is_empty()));
        Some(())
    }

    fn redirection(&mut self, command: &mut Command, is_standard: bool) -> Option<()> {
        let mut operator = self.take_while(|c| "<>&".contains(c));
        if operator == "<<" && self.eat('-') {
            operator.push('-');
        }
        self.take_while(|c| c == ' ' || c == '\t');
        let is_process = self.text.peek() == Some(&'(');
        let target = Some(self.word()?).filter(|word| is_process || !word.0.is_empty())?;
        match operator.as_str() {
            ">" | ">>" if is_standard => command.output = Some((target, operator == ">>")),
            "<<" | "<<-" => self.documents.push((self.commands.len(), target)),
            "<<<" => command.input = Some(target),
            _ => {}
        }
        Some(())
    }

    fn here_documents(&mut self) -> Option<()> {
        for (index, Word(pieces)) in std::mem::take(&mut self.documents) {
            let texts = pieces.iter().map(|(piece, _)| if let Piece::Text(text) = piece { text.as_str() } else { "" });
            let (delimiter, mut body) = (texts.collect::<String>(), String::new());
            while self.text.peek().is_some() {
                let line = self.take_while(|c| c != '\n');
                self.text.next();
                if line.trim_start_matches('\t') == delimiter {
                    break;
                }
                body.extend([&*line, "\n"]);
            }
            let mut word = Word::default();
            if pieces.iter().any(|(_, is_quoted)| *is_quoted) {
                word.push_quoted(body);
            } else {
                let mut inner = Parser { text: body.chars().peekable(), commands: Vec::new(), documents: Vec::new() };
                inner.interpolated(&mut word, None)?;
            }
            self.commands.get_mut(index)?.input = Some(word);
        }
        Some(())
    }

    fn word(&mut self) -> Option<Word> {
        let mut word = Word::default();
        while let Some(next) = self.text.next_if(|c| !" \t\n;&|()<>".contains(*c)) {
            match next {
                '\\' => self.text.next().into_iter().filter(|c| *c != '\n').for_each(|c| word.push(c, true)),
                '\'' => word.push_quoted(self.until('\'')?),
                '"' => self.interpolated(&mut word, Some('"'))?,
                '$' if self.eat('\'') => word.push_quoted(self.escaped()?),
                '$' | '`' => self.expansion(next, &mut word, false)?,
                _ => word.push(next, false),
            }
        }
        Some(word)
    }

    /// Text in double quotes, or a here-document's.
    fn interpolated(&mut self, word: &mut Word, end: Option<char>) -> Option<()> {
        word.push_quoted(String::new());
        loop {
            let next = self.text.next();
            if next == end {
                return Some(());
            }
            match next? {
                '\\' if self.eat('\n') => {}
                '\\' => word.push(self.text.next_if(|c| "$`\\".contains(*c) || Some(*c) == end).unwrap_or('\\'), true),
                sign @ ('$' | '`') => self.expansion(sign, word, true)?,
                other => word.push(other, true),
            }
        }
    }

    fn expansion(&mut self, sign: char, word: &mut Word, is_quoted: bool) -> Option<()> {
        let piece = if sign == '`' {
            Piece::Substitution(self.until('`')?)
        } else if self.eat('(') {
            Piece::Substitution(self.balanced('(', ')')?)
        } else if self.eat('{') {
            let inside = self.balanced('{', '}')?;
            let (name, default) =
                inside.split_once(":-").map_or((&*inside, None), |(name, it)| (name, Some(it.into())));
            Piece::Variable(name.into(), default)
        } else if let Some(special) = self.text.next_if(|c| c.is_ascii_digit() || "$?!#@*".contains(*c)) {
            Piece::Variable(special.into(), Some(String::new()))
        } else {
            let name = self.take_while(|c| c.is_ascii_alphanumeric() || c == '_');
            if name.is_empty() { Piece::Text("$".into()) } else { Piece::Variable(name, None) }
        };
        word.0.push((piece, is_quoted));
        Some(())
    }

    /// The rest of `$'...'`, whose escapes stand for bytes.
    fn escaped(&mut self) -> Option<String> {
        let mut bytes = Vec::new();
        loop {
            let character = match self.text.next()? {
                '\'' => return Some(String::from_utf8_lossy(&bytes).into_owned()),
                '\\' if self.eat('x') => {
                    let digits: String = (0..2).filter_map(|_| self.text.next_if(char::is_ascii_hexdigit)).collect();
                    bytes.push(u8::from_str_radix(&digits, 16).ok()?);
                    continue;
                }
                '\\' if self.eat('n') => '\n',
                '\\' if self.eat('r') => '\r',
                '\\' if self.eat('t') => '\t',
                '\\' => self.text.next_if(|c| "\\'\"".contains(*c)).unwrap_or('\\'),
                other => other,
            };
            bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
        }
    }

    fn balanced(&mut self, open: char, close: char) -> Option<String> {
        let (mut inside, mut depth) = (String::new(), 0_u32);
        loop {
            let next = self.text.next()?;
            if next == close && depth == 0 {
                return Some(inside);
            }
            depth = depth + u32::from(next == open) - u32::from(next == close);
            inside.push(next);
        }
    }

    fn until(&mut self, end: char) -> Option<String> {
        let text = self.take_while(|c| c != end);
        self.text.next().map(|_| text)
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> String {
        std::iter::from_fn(|| self.text.next_if(|c| test(*c))).collect()
    }

    fn eat(&mut self, expected: char) -> bool {
        self.text.next_if_eq(&expected).is_some()
    }
}
