//! Putting a map together from its own keys and its merge keys.

use std::collections::HashMap;

use super::{Content, Entry, Node};

/// A key that is written out wins over a merged one, and of two merged ones the first wins.
#[derive(Default)]
pub struct MapBuilder {
    pub entries: Vec<Entry>,
    /// Each key's index, and which merge key brought it, if one did.
    known: HashMap<String, (usize, Option<usize>)>,
    merges: usize,
}

impl MapBuilder {
    pub fn write(&mut self, entry: Entry) -> Result<(), String> {
        match self.known.get_mut(&entry.key.text) {
            Some((index, None)) => {
                let line = self.entries[*index].key_span.line;
                return Err(format!(
                    "{} is also set on line {line}; remove one, or put --- between two documents",
                    entry.key.text
                ));
            }
            Some((index, merge)) => (self.entries[*index], *merge) = (entry, None),
            None => self.push(entry, None),
        }
        Ok(())
    }

    pub fn merge(&mut self, value: Node) -> Result<(), String> {
        self.merges += 1;
        let maps = match value.content {
            Content::List(items) => items.into_iter().map(|item| item.content).collect(),
            single => vec![single],
        };
        for map in maps {
            let Content::Map(entries) = map else { return Err("<< merges only maps, as in `<<: *defaults`".into()) };
            for entry in entries {
                match self.known.get(&entry.key.text) {
                    Some((_, merge)) if *merge == Some(self.merges) => {}
                    Some((index, _)) => {
                        let earlier = &mut self.entries[*index];
                        earlier.is_contested = earlier.is_contested || earlier.value.to_json() != entry.value.to_json();
                    }
                    None => self.push(entry, Some(self.merges)),
                }
            }
        }
        Ok(())
    }

    fn push(&mut self, entry: Entry, merge: Option<usize>) {
        self.known.insert(entry.key.text.clone(), (self.entries.len(), merge));
        self.entries.push(entry);
    }
}
