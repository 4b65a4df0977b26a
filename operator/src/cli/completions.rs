//! `drover completions`, and the answers that kubectl's own completion asks a plugin for.

use anyhow::Result;
use clap::builder::StyledStr;
use clap::{Arg, Args, CommandFactory, ValueHint};
use clap_complete::Shell;

use super::Command;
use super::output::print;

/// Cobra's directives, which end each answer.
const OFFER_FILES: &str = ":0\n";
const OFFER_NO_FILES: &str = ":4\n";

#[derive(Args)]
pub struct Arguments {
    /// For bash, add `source <(drover completions bash)` to ~/.bashrc.
    shell: Shell,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut Command::command(), "drover", &mut script);
    print(&String::from_utf8(script)?)
}

/// The words that may stand for the last of `words`, each with its description.
pub fn for_kubectl(words: &[String]) -> String {
    let mut root = Command::command();
    root.build();
    let (last, earlier) = words.split_last().map_or(("", words), |(last, earlier)| (last.as_str(), earlier));

    let (mut command, mut awaited) = (&root, None);
    for word in earlier {
        if awaited.take().is_none() {
            awaited = flag(command, word).filter(|flag| flag.get_action().takes_values());
            command = command.find_subcommand(word).unwrap_or(command);
        }
    }
    let (awaited, prefix) = match last.split_once('=') {
        Some((name, value)) if awaited.is_none() => match flag(command, name) {
            Some(flag) => (Some(flag), value),
            None => return OFFER_NO_FILES.into(),
        },
        _ => (awaited, last),
    };

    let (offers, argument) = match awaited {
        Some(flag) => (values(flag), Some(flag)),
        None if prefix.starts_with('-') => (flags(command), None),
        None if command.has_subcommands() => (subcommands(command), None),
        None => command.get_positionals().next().map(|it| (values(it), Some(it))).unwrap_or_default(),
    };
    let takes_path = argument.is_some_and(|it| matches!(it.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath));
    let offers = offers.into_iter().filter(|offer| offer.starts_with(prefix));
    offers.chain([if takes_path { OFFER_FILES } else { OFFER_NO_FILES }.into()]).collect()
}

fn flag<'a>(command: &'a clap::Command, word: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|argument| {
        argument.get_long().is_some_and(|long| word == format!("--{long}"))
            || argument.get_short().is_some_and(|short| word == format!("-{short}"))
    })
}

fn flags(command: &clap::Command) -> Vec<String> {
    let shown = command.get_arguments().filter(|it| !it.is_hide_set());
    shown.filter_map(|it| Some(offer(&format!("--{}", it.get_long()?), it.get_help()))).collect()
}

fn subcommands(command: &clap::Command) -> Vec<String> {
    command.get_subcommands().map(|it| offer(it.get_name(), it.get_about())).collect()
}

fn values(argument: &Arg) -> Vec<String> {
    argument.get_possible_values().iter().map(|it| offer(it.get_name(), it.get_help())).collect()
}

fn offer(word: &str, description: Option<&StyledStr>) -> String {
    description.map_or_else(|| format!("{word}\n"), |description| format!("{word}\t{description}\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn completed(line: &str) -> String {
        let answer = for_kubectl(&line.split(' ').map(String::from).collect::<Vec<_>>());
        answer.lines().filter_map(|line| line.split('\t').next()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn kubectl_is_offered_commands_flags_values_and_files() {
        for (line, expected) in [
            ("val", "validate :4"),
            ("rollout res", "resume restart :4"),
            ("rollout -n pause p", "pause :4"),
            ("rollout pause --con", "--context :4"),
            ("status -o ", "text json :4"),
            ("status --output=j", "json :4"),
            ("status --watch --all", "--all-namespaces :4"),
            ("validate -f ", ":0"),
            ("status --kubeconfig ", ":0"),
            ("completions z", "zsh :4"),
            ("nonsense --nonsense=", ":4"),
        ] {
            assert_eq!(completed(line), expected, "{line}");
        }
        assert!(for_kubectl(&[]).contains("\nstatus\tShow node groups"));
    }
}
