//! A Markdown page, read for its links, anchors and code.

use std::fs;
use std::path::PathBuf;

use drover_e2e::repository;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

#[derive(Default)]
pub struct Page {
    pub path: PathBuf,
    pub links: Vec<String>,
    pub anchors: Vec<String>,
    /// Each with its language.
    pub blocks: Vec<(String, String)>,
}

impl Page {
    /// The manual, and the pages beside the README.
    pub fn all() -> Vec<Self> {
        let files = ["", "docs"].into_iter().flat_map(|folder| fs::read_dir(repository(folder)).unwrap());
        let paths = files.map(|file| file.unwrap().path().canonicalize().unwrap());
        paths.filter(|path| path.extension().is_some_and(|it| it == "md")).map(Self::read).collect()
    }

    fn read(path: PathBuf) -> Self {
        let source = fs::read_to_string(&path).unwrap();
        let mut page = Self { path, ..Self::default() };
        let (mut language, mut text) = (String::new(), String::new());
        for event in Parser::new_ext(&source, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor_of(&text)),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) => {
                    (language, text) = (name.into_string(), String::new());
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.push((std::mem::take(&mut language), text.clone())),
                Event::Text(part) | Event::Code(part) => text += &part,
                _ => {}
            }
        }
        page
    }

    pub fn name(&self) -> &str {
        self.path.file_name().unwrap().to_str().unwrap()
    }

    /// The file that a link leads to, if there is one.
    pub fn file_at(&self, link: &str) -> Option<PathBuf> {
        match link.split('#').next()? {
            "" => Some(self.path.clone()),
            file => self.path.parent()?.join(file).canonicalize().ok(),
        }
    }
}

/// As GitHub makes it.
fn anchor_of(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-").replace(|it: char| !it.is_alphanumeric() && it != '-' && it != '_', "")
}
