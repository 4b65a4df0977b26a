//! `--watch`: a line for each change, and on a terminal progress bars beneath them.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write, stdout};

use anyhow::{Result, bail};
use drover_crds::NodeGroup;
use kube::Api;
use kube::api::ListParams;
use kube::runtime::reflector::store::Writer;
use kube::runtime::watcher::Event;
use tokio::sync::mpsc::unbounded_channel;
use tokio_util::task::AbortOnDropHandle;

use super::render;
use super::summary::{State, Summary};
use crate::cli::layout::{Style, is_terminal};
use crate::cli::management::Management;
use crate::cli::output::Format;
use drover_controller::kubernetes::{self, status_code};

pub(super) async fn run(
    management: &Management,
    api: Api<NodeGroup>,
    name: Option<&str>,
    format: Format,
) -> Result<()> {
    let field_selector = name.map(|name| format!("metadata.name={name}"));
    let params = ListParams { field_selector, ..ListParams::default() };
    let (sender, mut events) = unbounded_channel();
    let _watch =
        AbortOnDropHandle::new(tokio::spawn(kubernetes::watch(api, params, move |event| _ = sender.send(event))));

    let mut cache = Writer::<NodeGroup>::default();
    let mut screen = Screen::new(format, Style::of_stdout(), is_terminal());
    let mut is_failing = false;
    while let Some(event) = events.recv().await {
        let event = match event {
            Ok(event) => event,
            Err(error) if matches!(status_code(&error), Some(401 | 403 | 404)) => {
                return Err(management.explain(&error));
            }
            // A roll outlasts many a connection.
            Err(error) => {
                if !std::mem::replace(&mut is_failing, true) {
                    super::print(&screen.erase_bars())?;
                    eprintln!("warning: {}; trying again", management.explain(&error));
                }
                continue;
            }
        };
        cache.apply_watcher_event(&event);
        if matches!(event, Event::Init | Event::InitApply(_)) {
            continue;
        }
        is_failing = false;

        let groups: Vec<_> = cache.as_reader().state().iter().map(|group| Summary::of(group)).collect();
        let state = groups.first().map(|group| group.state);
        let mut stdout = stdout();
        match stdout.write_all(screen.update(groups)?.as_bytes()).and_then(|()| stdout.flush()) {
            // Whoever reads a pipe has had enough. That says nothing of a named group's being Ready.
            Err(error) if error.kind() == ErrorKind::BrokenPipe && name.is_none() => return Ok(()),
            written => written?,
        }
        match (name, state) {
            (Some(_), Some(State::Ready)) => return Ok(()),
            (Some(name), None) => bail!("node group {name} was deleted before it became Ready"),
            _ => {}
        }
    }
    bail!("the watch has ended; run this again")
}

/// What has been shown, so that only what differs is written.
pub struct Screen {
    format: Format,
    style: Style,
    has_bars: bool,
    groups: BTreeMap<String, Summary>,
    bar_lines: usize,
}

impl Screen {
    pub(super) fn new(format: Format, style: Style, is_terminal: bool) -> Self {
        Self { format, style, has_bars: is_terminal && format == Format::Text, groups: BTreeMap::new(), bar_lines: 0 }
    }

    /// The text that brings the screen up to date with all the groups that there now are.
    pub fn update(&mut self, groups: Vec<Summary>) -> Result<String> {
        let old = std::mem::replace(&mut self.groups, groups.into_iter().map(|group| (group.id(), group)).collect());
        let mut text = self.erase_bars();
        for (id, group) in self.groups.iter().filter(|(id, group)| old.get(*id) != Some(group)) {
            let line = self.line(group)?;
            if old.get(id).map(|old| self.line(old)).transpose()?.as_ref() != Some(&line) {
                text += &line;
            }
        }
        for (_, gone) in old.iter().filter(|(id, _)| !self.groups.contains_key(*id)) {
            text += &self.line(&gone.deleted())?;
        }
        let bars = if self.has_bars { render::bars(self.groups.values(), self.style) } else { String::new() };
        self.bar_lines = bars.lines().count();
        if !bars.is_empty() {
            // Wrapping is off meanwhile, so that each bar is one line to erase however narrow the terminal.
            text.extend(["\x1b[?7l", &bars, "\x1b[?7h"]);
        }
        Ok(text)
    }

    fn line(&self, group: &Summary) -> Result<String> {
        Ok(match self.format {
            Format::Text => render::change(group, self.style),
            Format::Json => serde_json::to_string(group)? + "\n",
        })
    }

    fn erase_bars(&mut self) -> String {
        match std::mem::take(&mut self.bar_lines) {
            0 => String::new(),
            lines => format!("\r\x1b[{lines}A\x1b[J"),
        }
    }
}
