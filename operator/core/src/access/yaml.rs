//! YAML as the authenticator reads it: go-yaml's grammar, which is libyaml's, and YAML 1.1's idea of a string.

use std::collections::{BTreeSet, HashMap};

use libyaml_safer::{EventData, Parser, ScalarStyle};
use serde_json::{Map, Value};

use crate::json_in_yaml;
use crate::yaml_scalar::resolve;

const MAX_DEPTH: usize = 64;
/// What aliases may copy in all: four times the largest ConfigMap.
const MAX_ALIASED_BYTES: usize = 4 << 20;
/// Each takes another pass over the text.
const MAX_PUNCTUATED_TAGS: usize = 32;
/// To go-yaml these are part of a tag, so `[!a, b]` is a list of one. libyaml ends the tag there, and its port panics.
const TAG_PUNCTUATION: [(&str, &str); 3] = [(",", "%2C"), ("[", "%5B"), ("]", "%5D")];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The authenticator fails on it too.
    Syntax { line: u64, problem: String },
    /// The authenticator may well read it, so it must not be taken for broken.
    PastLimit(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalars {
    /// `no` is a boolean and `12` a number, as in mapRoles and mapUsers.
    Typed,
    /// Everything but null keeps its text, as in mapAccounts.
    Text,
}

/// The first document as JSON and, if it is a list, the line on which each item begins.
pub fn read(text: &str, scalars: Scalars) -> Result<(Value, Vec<u64>), Error> {
    // The parser leaves a byte order mark out of its offsets.
    let mark = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    let mut text = text.to_owned();
    for _ in 0..=MAX_PUNCTUATED_TAGS {
        let suspects = possible_tags(&text);
        if suspects.is_empty() {
            return parse(&text, scalars).map_err(|(error, _)| error);
        }
        // Only the parser knows a tag from text. An `@` is text wherever a `!` is, and an error wherever that is a tag.
        let disguise = |(index, character)| if suspects.contains(&index) { '@' } else { character };
        match parse(&text.char_indices().map(disguise).collect::<String>(), scalars) {
            Err((_, Some(offset))) if suspects.contains(&(mark + offset)) => escape_tag(&mut text, mark + offset),
            _ => return parse(&text, scalars).map_err(|(error, _)| error),
        }
    }
    Err(Error::PastLimit("more than 32 of its tags hold a comma or a bracket"))
}

/// The offset of each `!` that has a comma or a bracket after it in the same word.
fn possible_tags(text: &str) -> BTreeSet<usize> {
    let (mut offsets, mut is_before_punctuation) = (BTreeSet::new(), false);
    for (offset, character) in text.char_indices().rev() {
        match character {
            ',' | '[' | ']' => is_before_punctuation = true,
            '!' if is_before_punctuation => _ = offsets.insert(offset),
            _ if character.is_whitespace() => is_before_punctuation = false,
            _ => {}
        }
    }
    offsets
}

/// Rewrites the tag at this offset so that both parsers take it alike.
fn escape_tag(text: &mut String, start: usize) {
    let end = text[start..].find(char::is_whitespace).map_or(text.len(), |length| start + length);
    let escaped = TAG_PUNCTUATION.iter().fold(text[start..end].to_owned(), |tag, (from, to)| tag.replace(from, to));
    text.replace_range(start..end, &escaped);
}

/// An error of the parser's comes with its offset.
fn parse(text: &str, scalars: Scalars) -> Result<(Value, Vec<u64>), (Error, Option<usize>)> {
    let open_end = (!text.trim_end_matches(' ').ends_with('\n')).then_some(text.len() as u64);
    let last_line = text.trim_end().lines().count().max(1) as u64;
    // The scanner panics at some ends of input. A closing comment, which means nothing, keeps it from meeting them.
    let text = format!("{text}{}#\n", if text.ends_with('\n') { "" } else { "\n" });
    let mut parser = Parser::new();
    parser.set_input(text.as_bytes());
    let (anchors, item_lines) = (HashMap::new(), Vec::new());
    let mut reader =
        Reader { parser, scalars, anchors, aliased_bytes: 0, line: 1, item_lines, open_end, failed_at: None };
    match reader.document() {
        Ok(value) => Ok((value, reader.item_lines)),
        Err(Error::Syntax { line, problem }) => {
            Err((Error::Syntax { line: line.min(last_line), problem }, reader.failed_at))
        }
        Err(error) => Err((error, None)),
    }
}

struct Reader<'a> {
    parser: Parser<&'a [u8]>,
    scalars: Scalars,
    anchors: HashMap<String, Value>,
    aliased_bytes: usize,
    line: u64,
    item_lines: Vec<u64>,
    /// Where the text ended, if that was in the middle of a line.
    open_end: Option<u64>,
    failed_at: Option<usize>,
}

impl Reader<'_> {
    fn document(&mut self) -> Result<Value, Error> {
        self.next()?;
        if self.next()? == EventData::StreamEnd {
            return Ok(Value::Null);
        }
        let first = self.next()?;
        let value = self.node(first, 0)?;
        self.next()?;
        Ok(value)
    }

    fn next(&mut self) -> Result<EventData, Error> {
        let mut event = self.parser.parse().map_err(|error| {
            let mark = error.problem_mark();
            self.failed_at = mark.and_then(|mark| mark.index.try_into().ok());
            Error::Syntax { line: mark.map_or(self.line, |mark| mark.line + 1), problem: error.problem().into() }
        })?;
        self.line = event.start_mark.line + 1;
        // A block scalar on the last line must not keep the line break that came with the closing comment.
        if let EventData::Scalar { value, style: ScalarStyle::Literal | ScalarStyle::Folded, .. } = &mut event.data
            && self.open_end.is_some_and(|end| event.end_mark.index > end)
            && value.ends_with('\n')
        {
            value.pop();
        }
        Ok(event.data)
    }

    fn error(&self, problem: &str) -> Error {
        Error::Syntax { line: self.line, problem: problem.into() }
    }

    fn node(&mut self, first: EventData, depth: usize) -> Result<Value, Error> {
        if depth > MAX_DEPTH {
            return Err(Error::PastLimit("it is nested more than 64 deep"));
        }
        let (anchor, value) = match first {
            EventData::Alias { anchor } => return self.alias(&anchor, depth),
            EventData::Scalar { anchor, tag, value, style, .. } => {
                let untyped = tag.map_or(style == ScalarStyle::Plain, |tag| {
                    ["null", "bool", "int", "float"].iter().any(|kind| tag == format!("tag:yaml.org,2002:{kind}"))
                });
                (anchor, if untyped { self.plain(value)? } else { Value::String(value) })
            }
            EventData::SequenceStart { anchor, .. } => (anchor, self.sequence(depth)?),
            EventData::MappingStart { anchor, .. } => (anchor, self.mapping(depth)?),
            _ => return Err(self.error("expected a value")),
        };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn alias(&mut self, anchor: &str, depth: usize) -> Result<Value, Error> {
        let value = self.anchors.get(anchor).ok_or_else(|| self.error("found an alias without its anchor"))?;
        self.aliased_bytes += value.to_string().len();
        if self.aliased_bytes > MAX_ALIASED_BYTES || depth + depth_of(value) > MAX_DEPTH {
            return Err(Error::PastLimit("its aliases expand too far"));
        }
        Ok(value.clone())
    }

    fn plain(&self, text: String) -> Result<Value, Error> {
        match resolve(&text) {
            Some(Value::Null) => Ok(Value::Null),
            _ if self.scalars == Scalars::Text => Ok(Value::String(text)),
            _ if is_not_finite(&text) => Err(self.error("found a number that JSON cannot hold")),
            resolved => Ok(resolved.unwrap_or(Value::String(text))),
        }
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, Error> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                EventData::SequenceEnd => return Ok(Value::Array(items)),
                first => {
                    self.item_lines.extend((depth == 0).then_some(self.line));
                    items.push(self.node(first, depth + 1)?);
                }
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, Error> {
        let mut fields = Map::new();
        loop {
            let first = self.next()?;
            let merges = matches!(&first, EventData::Scalar { value, style: ScalarStyle::Plain, .. } if value == "<<");
            let key = match first {
                EventData::MappingEnd => return Ok(Value::Object(fields)),
                first => match self.node(first, depth + 1)? {
                    Value::String(key) => key,
                    key @ (Value::Bool(_) | Value::Number(_)) => key.to_string(),
                    _ => return Err(self.error("found a key that is not text; quote a value that begins with {{")),
                },
            };
            let first = self.next()?;
            let value = self.node(first, depth + 1)?;
            if merges {
                self.merge(&mut fields, value)?;
            } else {
                fields.insert(key, value);
            }
        }
    }

    /// go-yaml merges in place, over the keys that came before; of several maps, the first wins.
    fn merge(&self, fields: &mut Map<String, Value>, source: Value) -> Result<(), Error> {
        let sources = if let Value::Array(sources) = source { sources } else { vec![source] };
        for source in sources.into_iter().rev() {
            let Value::Object(source) = source else { return Err(self.error("found a merge of what is not a map")) };
            fields.extend(source);
        }
        Ok(())
    }
}

fn depth_of(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth_of).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth_of).max().unwrap_or(0),
        _ => 0,
    }
}

fn is_not_finite(text: &str) -> bool {
    matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF")
        || matches!(text, ".nan" | ".NaN" | ".NAN")
}

/// A value on one line of a block, unquoted where that is safe.
pub fn inline(value: &Value) -> String {
    match value {
        Value::String(text) if is_safe_unquoted(text) => text.clone(),
        value => json_in_yaml::compact(value),
    }
}

fn is_safe_unquoted(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":/_.@+={}-".contains(&byte))
        && !text.ends_with(':')
        && resolve(text).is_none()
}
