//! Characters that come along from a web page or a chat. They look like YAML's spaces and quotes, and are text to it.

/// For one section. A pasted block has one on every line.
const MAX_LINES: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Character {
    NoBreakSpace,
    Invisible,
    TypographicQuote,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pasted {
    /// From 1.
    pub line: u64,
    pub character: Character,
}

/// The first of each line, outside comments.
pub fn find(text: &str) -> Vec<Pasted> {
    if text.is_ascii() {
        return Vec::new();
    }
    let lines = (1..).zip(text.strip_prefix('\u{feff}').unwrap_or(text).lines());
    lines.filter_map(|(line, text)| Some(Pasted { line, character: in_line(text)? })).take(MAX_LINES).collect()
}

fn in_line(line: &str) -> Option<Character> {
    let mut before = ' ';
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        // Within a name, a space or an apostrophe may be meant.
        let is_within_name = before.is_alphanumeric() && characters.peek().is_some_and(|it| it.is_alphanumeric());
        match character {
            '#' if matches!(before, ' ' | '\t') => return None,
            '\u{a0}' | '\u{2007}' | '\u{202f}' if !is_within_name => return Some(Character::NoBreakSpace),
            '\u{200b}' | '\u{2060}' | '\u{feff}' => return Some(Character::Invisible),
            '\u{2018}'..='\u{201f}' if !is_within_name => return Some(Character::TypographicQuote),
            _ => before = character,
        }
    }
    None
}

impl Character {
    /// What it is, and the remedy.
    pub fn describe(self) -> &'static str {
        match self {
            Self::NoBreakSpace => "a no-break space, which YAML reads as text; type an ordinary space",
            Self::Invisible => "a character of no width, which YAML reads as text; type the line again",
            Self::TypographicQuote => "typographic quotes, which become part of the name; type \" or ' instead",
        }
    }
}
