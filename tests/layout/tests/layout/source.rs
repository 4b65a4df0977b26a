//! What one module's source defines, imports and names.

use std::collections::BTreeSet;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Item, UseTree};

/// Such as `["crate", "group", "Facts"]`.
pub type Names = Vec<String>;

/// The modules inside it are left out.
#[derive(Default)]
pub struct Source {
    pub defined: BTreeSet<String>,
    /// The name that each `use` gives, and its path.
    pub imports: Vec<(String, Names)>,
    pub globs: Vec<Names>,
    /// Every path in it, those of its imports too.
    pub paths: BTreeSet<Names>,
}

impl Source {
    pub fn of(items: &[Item]) -> Self {
        let mut source = Self { defined: items.iter().filter_map(name_of).collect(), ..Self::default() };
        for item in items {
            source.visit_item(item);
        }
        source
    }

    fn add_import(&mut self, mut path: Names, tree: &UseTree) {
        let (last, rename) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_import(path, &step.tree);
            }
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.add_import(path.clone(), tree)),
            UseTree::Glob(_) => {
                self.paths.insert(path.clone());
                return self.globs.push(path);
            }
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(renamed) => (&renamed.ident, Some(renamed.rename.to_string())),
        };
        if last != "self" {
            path.push(last.to_string());
        }
        self.imports.push((rename.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone()));
        self.paths.insert(path);
    }

    /// A macro's arguments are not parsed, so there a path is any names that `::` joins.
    fn add_paths_in(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Names::new(), 0);
        for token in tokens {
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => colons += 1,
                TokenTree::Ident(name) if colons == 2 => {
                    path.push(name.to_string());
                    colons = 0;
                }
                other => {
                    self.add_joined(std::mem::take(&mut path));
                    colons = 0;
                    match other {
                        TokenTree::Ident(name) => path.push(name.to_string()),
                        TokenTree::Group(group) => self.add_paths_in(group.stream()),
                        _ => {}
                    }
                }
            }
        }
        self.add_joined(path);
    }

    /// A lone name that begins in lower case may as well be a variable.
    fn add_joined(&mut self, path: Names) {
        if path.len() > 1 || path.iter().any(|name| name.starts_with(char::is_uppercase)) {
            self.paths.insert(path);
        }
    }
}

impl Visit<'_> for Source {
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}

    /// `pub(in crate::group)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_import(Names::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add_joined(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_paths_in(call.tokens.clone());
    }
}

fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}
