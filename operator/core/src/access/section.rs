//! One key of aws-auth: a list inside a string. Edits keep the text of every other entry, comments included.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde_json::{Value, json};

use super::layout::{Layout, block};
use super::pasted::{self, Pasted};
use super::yaml::{self, Scalars};
use super::{Identity, Key};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SectionName {
    Roles,
    Users,
    Accounts,
}

impl SectionName {
    pub const ALL: [Self; 3] = [Self::Roles, Self::Users, Self::Accounts];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Roles => "mapRoles",
            Self::Users => "mapUsers",
            Self::Accounts => "mapAccounts",
        }
    }

    pub(super) fn arn_field(self) -> Option<&'static str> {
        match self {
            Self::Roles => Some("rolearn"),
            Self::Users => Some("userarn"),
            Self::Accounts => None,
        }
    }

    /// Each item, and its line.
    fn read(self, text: &str) -> Result<Vec<(Value, u64)>, yaml::Error> {
        match yaml::read(text, if self == Self::Accounts { Scalars::Text } else { Scalars::Typed })? {
            (Value::Null, _) => Ok(Vec::new()),
            (Value::Array(items), lines) => Ok(items.into_iter().zip(lines).collect()),
            _ => Err(yaml::Error::Syntax { line: 1, problem: "expected a list, with a dash before each entry".into() }),
        }
    }
}

impl fmt::Display for SectionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// How the text fared when it was read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Absent,
    /// Blank, or one of the markers that the authenticator skips.
    Empty,
    Parsed,
    /// The authenticator has dropped all of it.
    Broken {
        line: u64,
        problem: String,
    },
    /// Too strange for Drover to read, though it may be working.
    PastLimit(&'static str),
}

/// An item of a section that the authenticator stores.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The ARN or account id, as written.
    pub principal: String,
    pub identity: Identity,
    /// It has fields that Drover never writes, so it is certainly someone else's.
    pub has_other_fields: bool,
}

impl Entry {
    /// Decodes as Go does: names match in any case, in sorted order, and a value of the wrong type is passed over.
    fn decode(section: SectionName, value: &Value) -> Option<Self> {
        let mut entry = Self { principal: String::new(), identity: Identity::default(), has_other_fields: false };
        let Some(arn_field) = section.arn_field() else {
            return Some(Self { principal: value.as_str()?.into(), ..entry });
        };
        for (name, value) in value.as_object()?.iter().collect::<BTreeMap<_, _>>() {
            match (name.to_lowercase().as_str(), value) {
                (name, Value::String(arn)) if name == arn_field => entry.principal.clone_from(arn),
                ("username", Value::String(username)) => entry.identity.username.clone_from(username),
                ("groups", Value::Array(groups)) => {
                    entry.identity.groups = groups.iter().map(|group| group.as_str().unwrap_or("").into()).collect();
                }
                // With `rolearn` it is dropped, and alone it needs a feature gate that is off.
                ("sso", value) if section == SectionName::Roles && !value.is_null() => return None,
                _ => entry.has_other_fields = true,
            }
        }
        (!entry.principal.is_empty()).then_some(entry)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Item {
    pub value: Value,
    pub entry: Option<Entry>,
    /// Where it began in the section, if it was read from there.
    pub line: Option<u64>,
    /// Its lines as they were written, if it was read from a block list.
    text: Option<String>,
}

#[derive(Clone, Debug, Default)]
struct Slot {
    /// The comments and blank lines above it, which outlive it.
    above: String,
    item: Option<Item>,
}

#[derive(Clone, Debug)]
pub struct Section {
    name: SectionName,
    health: Health,
    indent: String,
    /// A removed item leaves its slot empty, so that positions stay good.
    slots: Vec<Slot>,
    positions: HashMap<Key, Vec<usize>>,
    pasted: Vec<Pasted>,
    edited: bool,
}

impl Section {
    pub fn read(name: SectionName, text: Option<&str>) -> Self {
        let (health, values) = match text.map(|text| (text.trim(), text)) {
            None => (Health::Absent, Vec::new()),
            Some(("" | "''" | "\"\"" | "``", _)) => (Health::Empty, Vec::new()),
            Some((_, text)) => match name.read(text) {
                Ok(values) => (Health::Parsed, values),
                Err(yaml::Error::Syntax { line, problem }) => (Health::Broken { line, problem }, Vec::new()),
                Err(yaml::Error::PastLimit(why)) => (Health::PastLimit(why), Vec::new()),
            },
        };
        let layout = text.filter(|_| health == Health::Parsed).and_then(|text| Layout::of(text, values.len()));
        let Layout { indent, blocks, trailer } = layout.unwrap_or_default();
        let pasted = pasted::find(text.unwrap_or_default());
        let mut section =
            Self { name, health, indent, slots: Vec::new(), positions: HashMap::new(), pasted, edited: false };
        let mut blocks = blocks.into_iter();
        for (value, line) in values {
            let (above, text) = blocks.next().unzip();
            let item = Item { entry: Entry::decode(name, &value), value, line: Some(line), text };
            section.place(above.unwrap_or_default(), item);
        }
        section.slots.push(Slot { above: trailer, item: None });
        section
    }

    pub fn name(&self) -> SectionName {
        self.name
    }

    pub fn health(&self) -> &Health {
        &self.health
    }

    pub fn is_broken(&self) -> bool {
        matches!(self.health, Health::Broken { .. })
    }

    /// In the text that it was read from.
    pub(super) fn pasted(&self) -> &[Pasted] {
        &self.pasted
    }

    pub fn is_edited(&self) -> bool {
        self.edited
    }

    /// Every item as JSON, whether or not the authenticator makes anything of it.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.slots.iter().filter_map(|slot| Some(&slot.item.as_ref()?.value))
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &Item> {
        self.slots.iter().filter_map(|slot| slot.item.as_ref())
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.slots.iter().filter_map(|slot| slot.item.as_ref()?.entry.as_ref())
    }

    /// A principal's entries with their positions, in order.
    pub fn entries_of(&self, key: &Key) -> impl DoubleEndedIterator<Item = (usize, &Entry)> + use<'_> {
        let positions = self.positions.get(key).into_iter().flatten();
        positions.filter_map(|&position| Some((position, self.slots[position].item.as_ref()?.entry.as_ref()?)))
    }

    pub fn append(&mut self, principal: &str, identity: &Identity) {
        let value = self.value_for(principal, identity);
        self.place(String::new(), Item { entry: Entry::decode(self.name, &value), value, line: None, text: None });
        self.edited = true;
    }

    /// How many bytes `append` would add.
    pub fn cost_of(&self, principal: &str, identity: &Identity) -> usize {
        block(&self.value_for(principal, identity), &self.indent).len()
    }

    pub fn remove(&mut self, position: usize) {
        self.edited |= self.slots[position].item.take().is_some();
    }

    /// Has text that does not parse replaced, even if nothing is added.
    pub fn replace_if_broken(&mut self) {
        self.edited |= self.is_broken();
    }

    /// Makes an entry the effective one of its principal.
    pub fn move_to_end(&mut self, position: usize) {
        if let Some(item) = self.slots[position].item.take() {
            self.place(String::new(), item);
            self.edited = true;
        }
    }

    /// The text to store, once it has been read back and found to mean exactly these items.
    ///
    /// Keeping the old lines can fail that test, as when a removed entry held an anchor; then all is written afresh.
    pub fn render(&self) -> Option<String> {
        let means_the_same = |text: &String| {
            self.name.read(text).is_ok_and(|read| read.iter().map(|(value, _)| value).eq(self.values()))
        };
        let empty = if self.values().next().is_none() { "[]\n" } else { "" };
        let afresh = || self.values().map(|value| block(value, "")).collect::<String>() + empty;
        Some(self.spliced() + empty).filter(means_the_same).or_else(|| Some(afresh()).filter(means_the_same))
    }

    /// About how long the rendered text is.
    pub fn size(&self) -> usize {
        self.spliced().len()
    }

    fn spliced(&self) -> String {
        let mut text = String::new();
        for slot in &self.slots {
            text.push_str(&slot.above);
            match &slot.item {
                Some(Item { text: Some(lines), .. }) => text.push_str(lines),
                Some(Item { value, .. }) => text.push_str(&block(value, &self.indent)),
                None => {}
            }
        }
        text
    }

    fn place(&mut self, above: String, item: Item) {
        if let Some(entry) = &item.entry {
            self.positions.entry(Key::of(&entry.principal)).or_default().push(self.slots.len());
        }
        self.slots.push(Slot { above, item: Some(item) });
    }

    fn value_for(&self, principal: &str, identity: &Identity) -> Value {
        let Some(arn_field) = self.name.arn_field() else { return principal.into() };
        let mut value = json!(identity);
        value[arn_field] = principal.into();
        value
    }
}
