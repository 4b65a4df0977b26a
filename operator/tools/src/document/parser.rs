//! From the YAML parser's events to trees, within the limits.

use std::collections::HashMap;

use serde_saphyr::granit_parser::{self as yaml, ErrorKind, Event, ScalarStyle, ScanError, StrInput, Tag};

use super::map::MapBuilder;
use super::{
    Content, Diagnostic, Entry, MAX_BYTES, MAX_DEPTH, MAX_VALUES, Node, Scalar, Source, Span, pasted, template,
};

/// What a node costs beside its text, when an anchor or alias copies it.
const NODE_BYTES: usize = 64;

pub struct Parser<'a> {
    source: &'a Source,
    events: yaml::Parser<'a, StrInput<'a>>,
    /// Where the text of `events` begins.
    origin: Span,
    /// The latest event's place.
    span: Span,
    anchors: HashMap<usize, Node>,
    values: usize,
    copied_bytes: usize,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a Source) -> Self {
        let (events, anchors) = (yaml::Parser::new_from_str(""), HashMap::new());
        Self { source, events, origin: Span::START, span: Span::START, anchors, values: 0, copied_bytes: 0 }
    }

    /// Reads the part of the source that begins at `origin`. The limits hold for all parts together.
    pub fn documents(&mut self, text: &'a str, origin: Span) -> Result<Vec<Node>, Diagnostic> {
        let options = yaml::options! { emit_comments: false, block_scalar_eof_without_line_feed: true };
        self.events = yaml::Parser::new_from_str_with_options(text, options);
        self.origin = origin;
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                Event::StreamEnd => return Ok(documents),
                Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd => self.anchors.clear(),
                first => documents.extend(Some(self.node(first, 1)?).filter(|document| !document.is_null())),
            }
        }
    }

    fn next(&mut self) -> Result<Event<'a>, Diagnostic> {
        let next = self.events.next_event().ok_or_else(|| self.error("the file ends too early"))?;
        let (event, span) = next.map_err(|error| self.syntax_error(&error))?;
        self.span = Span { end: self.place(span.end).start, ..self.place(span.start) };
        Ok(event)
    }

    fn place(&self, marker: yaml::Marker) -> Span {
        let start = self.origin.start + marker.byte_offset().unwrap_or(marker.index());
        let first_column = if marker.line() == 1 { self.origin.column } else { 1 };
        let line = self.origin.line + marker.line().saturating_sub(1);
        Span { start, end: start, line, column: first_column + marker.col() }
    }

    fn node(&mut self, first: Event<'a>, depth: usize) -> Result<Node, Diagnostic> {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(self.error(format!("the file has more than {MAX_VALUES} values, which is the limit; split it")));
        }
        if depth > MAX_DEPTH {
            return Err(self.error(too_deep()));
        }
        if let Some(tag) = first.tag().filter(|tag| !tag.is_yaml_core_schema()) {
            let tag = tag.original();
            return Err(self.error(format!("the tag {tag} is for another tool; write the value that it stands for")));
        }
        let span = self.span;
        let (anchor, content) = match first {
            Event::Alias(anchor) => return self.alias(anchor, depth),
            Event::Scalar(text, style, anchor, tag) => (anchor, self.scalar(&text, style, tag.as_deref())?),
            Event::SequenceStart(_, anchor, _) => (anchor, self.list(depth)?),
            Event::MappingStart(_, anchor, _) => (anchor, self.map(depth)?),
            _ => return Err(self.error("expected a value")),
        };
        let node = Node { span, content };
        if anchor != 0 {
            self.charge(measure(&node).0)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<Node, Diagnostic> {
        let node = self.anchors.get(&anchor).cloned();
        let node = node.ok_or_else(|| self.error("this alias is inside its own anchor, so it would never end"))?;
        let (bytes, height) = measure(&node);
        self.charge(bytes)?;
        if depth + height > MAX_DEPTH { Err(self.error(too_deep())) } else { Ok(node) }
    }

    fn charge(&mut self, bytes: usize) -> Result<(), Diagnostic> {
        self.copied_bytes += bytes;
        if self.copied_bytes > MAX_BYTES {
            let limit = MAX_BYTES >> 20;
            return Err(self.error(format!("aliases expand to more than {limit} MiB, which is the limit; use fewer")));
        }
        Ok(())
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Content, Diagnostic> {
        if self.source.is_damaged && text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(self.error("this text is not UTF-8; save the file as UTF-8"));
        }
        let spelled = self.source.text().get(self.span.start..self.span.end).filter(|_| style == ScalarStyle::Plain);
        if let Some((spelled, (offset, message))) = spelled.zip(spelled.and_then(pasted::artefact)) {
            return Err(self.source.error(self.span.after(&spelled[..offset]), message));
        }
        // The parser spells a missing value `~`.
        let is_missing = style == ScalarStyle::Plain && text == "~" && spelled != Some("~");
        let text = if is_missing { "" } else { text };
        let is_plain = tag.map_or(style == ScalarStyle::Plain, |tag| !tag.is_yaml_core_schema_tag("str"));
        Ok(Content::Scalar(Scalar { text: text.into(), is_plain }))
    }

    fn list(&mut self, depth: usize) -> Result<Content, Diagnostic> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(Content::List(items)),
                first => items.push(self.node(first, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Content, Diagnostic> {
        let mut map = MapBuilder::default();
        loop {
            let (key, key_span) = match self.next()? {
                Event::MappingEnd => return Ok(Content::Map(map.entries)),
                first => self.key(first, depth + 1)?,
            };
            let first = self.next()?;
            let value = self.node(first, depth + 1)?;
            let added = if key.is_plain && key.text == "<<" {
                map.merge(value)
            } else {
                map.write(Entry { key, key_span, value, is_contested: false })
            };
            added.map_err(|message| self.source.error(key_span, message))?;
        }
    }

    fn key(&mut self, first: Event<'a>, depth: usize) -> Result<(Scalar, Span), Diagnostic> {
        let span = self.span;
        match self.node(first, depth)?.content {
            Content::Scalar(key) if key.is_plain && key.text.starts_with(char::is_whitespace) => {
                Err(self.source.error(span, "this line is indented with no-break spaces; use ordinary ones"))
            }
            Content::Scalar(key) => Ok((key, span)),
            _ => Err(self.culprit(span, span).unwrap_or_else(|| self.source.error(span, "a key must be text"))),
        }
    }

    fn error(&self, message: impl AsRef<str>) -> Diagnostic {
        self.source.error(self.span, message)
    }

    fn syntax_error(&self, error: &ScanError) -> Diagnostic {
        let span = self.place(*error.marker());
        let message = match error.kind() {
            ErrorKind::RecursionLimitExceeded => return self.source.error(span, too_deep()),
            ErrorKind::TabNotAllowed
            | ErrorKind::TabInBlockIndentation
            | ErrorKind::TabInIndentation
            | ErrorKind::TabInPlainScalar => {
                return self.source.error(span, "YAML does not indent with tabs; use spaces");
            }
            ErrorKind::UnknownAnchor => {
                "this alias has no anchor above it in its document; if it is text, quote it".into()
            }
            _ => format!("this is not valid YAML or JSON ({}); check the indentation and quotes", error.info()),
        };
        self.culprit(span.min(self.span), span.max(self.span)).unwrap_or_else(|| self.source.error(span, message))
    }

    /// What trips the parser is somewhere between the last thing that it understood and where it gave up.
    fn culprit(&self, from: Span, to: Span) -> Option<Diagnostic> {
        let text = self.source.text();
        let start = text.get(..from.start)?.rfind('\n').map_or(0, |index| index + 1);
        let mut place = Span { start, end: start, line: from.line, column: 1 };
        for line in text[start..].split_inclusive('\n').take(to.line.saturating_sub(from.line) + 1) {
            if let Some(message) = template::in_line(line) {
                let span = place.after(&line[..line.find(['{', '$']).unwrap_or(0)]);
                return Some(self.source.error(Span { end: place.start + line.len(), ..span }, message));
            }
            if let Some((offset, message)) = pasted::artefact(line) {
                return Some(self.source.error(place.after(&line[..offset]), message));
            }
            place = place.after(line);
        }
        None
    }
}

/// What a copy of the node costs, and how many levels lie beneath it.
fn measure(node: &Node) -> (usize, usize) {
    let text = node.scalar().map_or(0, |scalar| scalar.text.len());
    let items = node.items().iter().map(|item| (0, item));
    let values = node.entries().iter().map(|entry| (entry.key.text.len(), &entry.value));
    items.chain(values).fold((NODE_BYTES + text, 0), |(bytes, height), (key, child)| {
        let (child_bytes, child_height) = measure(child);
        (bytes + key + child_bytes, height.max(child_height + 1))
    })
}

fn too_deep() -> String {
    format!("this is nested more than {MAX_DEPTH} deep, which is the limit")
}
