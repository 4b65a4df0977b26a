//! The builtins and programs that have an effect on a bootstrap. Any other is noted, and succeeds.

use serde_json::Value;

use super::{Shell, Status};
use crate::aws::ec2::Market;
use crate::aws::eks::user_data::BOOTSTRAP_SCRIPT;
use crate::nodes::user_data::merge;

pub const DECLARATIONS: [&str; 4] = ["export", "declare", "local", "readonly"];

impl Shell<'_, '_> {
    pub(super) fn call(&mut self, words: &[String], input: &str) -> Status {
        let Some((path, arguments)) = words.split_first() else { return Ok(0) };
        self.host.commands.push(words.to_vec());
        let name = path.rsplit('/').next().unwrap_or_default();
        let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
        match (name, &arguments[..]) {
            ("sudo", _) => return self.call(&words[1..], input),
            ("exit", status) => return Err(status.first().and_then(|it| it.parse().ok()).unwrap_or_default()),
            ("false", _) => return Ok(1),
            ("test", ["-n", text]) => return Ok(u8::from(text.is_empty())),
            ("test", ["-s", file]) => return Ok(u8::from(self.host.disk.get(*file).is_none_or(String::is_empty))),
            ("set", _) => self.set(&arguments),
            ("eval", _) => return self.run(&arguments.join(" ")),
            ("source" | ".", [file, ..]) => return self.read(file).map_or(Ok(1), |script| self.run(&script)),
            ("bash" | "sh", [option, script, ..]) if option.starts_with('-') && option.ends_with('c') => {
                return Ok(self.spawn(script));
            }
            ("bash" | "sh", [file, ..]) if !file.starts_with('-') => return self.call(&words[1..], input),
            ("systemctl", ["restart", "kubelet"]) | ("snap", ["restart", "kubelet-eks"]) => {
                return Ok(u8::from(!self.host.restart_kubelet(name)));
            }
            _ if DECLARATIONS.contains(&name) => arguments.iter().for_each(|it| self.declare(it, name == "export")),
            _ if path == BOOTSTRAP_SCRIPT => return Ok(u8::from(!self.host.run_bootstrap_script(&arguments))),
            _ => match self.host.disk.get(path).cloned() {
                Some(script) => return Ok(self.execute_file(&script)),
                None => return Ok(u8::from(self.use_files(name, &arguments, input).is_none())),
            },
        }
        Ok(0)
    }

    /// The kernel goes by the `#!` line. A program for another interpreter than a shell is taken to succeed.
    fn execute_file(&mut self, script: &str) -> u8 {
        let Some(line) = script.split('\n').next().and_then(|line| line.strip_prefix("#!")) else {
            return self.spawn(script);
        };
        if line.ends_with('\r') {
            return self.complain("bad interpreter: No such file or directory", 126);
        }
        if !line.split([' ', '/']).any(|word| word == "bash" || word == "sh") {
            return 0;
        }
        let options = line.split_once(" -").map(|(_, letters)| format!("set -{letters}\n"));
        self.spawn(&format!("{}{script}", options.unwrap_or_default()))
    }

    fn spawn(&mut self, script: &str) -> u8 {
        let (status, output) = self.run_child(script, false);
        self.output += &output;
        status
    }

    fn set(&mut self, arguments: &[&str]) {
        let line = arguments.join(" ").replace("o errexit", "e").replace("o nounset", "u");
        for word in line.split(' ') {
            let letters = word.chars().filter(|letter| "eu".contains(*letter));
            if word.starts_with('-') {
                self.options.extend(letters);
            } else if word.starts_with('+') {
                letters.for_each(|letter| _ = self.options.remove(&letter));
            }
        }
    }

    /// `None` is a failure.
    fn use_files(&mut self, name: &str, arguments: &[&str], input: &str) -> Option<()> {
        let instance = self.host.instance;
        match (name, arguments) {
            ("echo", _) => self.output.extend([&*arguments.join(" "), "\n"]),
            ("cat", []) => self.output += input,
            ("cat", [file]) => self.output += self.host.disk.get(*file).map_or("", String::as_str),
            ("tee", [file]) => drop(self.host.disk.insert((*file).into(), input.into())),
            ("touch", [file]) => _ = self.host.disk.entry((*file).into()).or_default(),
            ("cp" | "mv", [from, to]) => {
                let content = self.host.disk.get(*from).cloned().unwrap_or_default();
                self.host.disk.insert((*to).into(), content);
            }
            ("ls", [folder]) => {
                let inside = self.host.disk.keys().filter_map(|path| path.strip_prefix(folder)?.strip_prefix('/'));
                self.output.extend(inside.flat_map(|name| [name, "\n"]));
            }
            ("sed", ["-i", script, file] | ["-i", "--follow-symlinks", script, file])
                if self.host.disk.contains_key(*file) =>
            {
                let edited = substituted(script, &self.read(file)?)?;
                self.host.disk.insert((*file).into(), edited);
            }
            ("jq", _) => {
                let merged = self.merged(arguments);
                let merged =
                    merged.or_else(|| self.fail("jq: the input is no JSON, or the filter is not simulated"))?;
                self.output += &merged;
            }
            ("imds", ["/latest/meta-data/instance-id"]) => self.output += &instance.id,
            ("imds", ["/latest/meta-data/instance-life-cycle"]) => {
                self.output += if instance.launch.market == Market::Spot { "spot" } else { "on-demand" };
            }
            _ => {}
        }
        Some(())
    }

    /// The two ways to have jq merge one document into another.
    fn merged(&mut self, arguments: &[&str]) -> Option<String> {
        let (base, later) = match *arguments {
            ["--argjson", name, later, filter, file] if filter == format!(". * ${name}") => {
                (self.read(file)?, later.to_owned())
            }
            ["-s", ".[0] * .[1]", first, second] => (self.read(first)?, self.read(second)?),
            _ => return None,
        };
        let mut document: Value = serde_json::from_str(&base).ok()?;
        merge(&mut document, serde_json::from_str(&later).ok()?);
        Some(document.to_string())
    }

    fn read(&mut self, path: &str) -> Option<String> {
        self.host.disk.get(path).cloned().or_else(|| self.fail(&format!("{path}: No such file or directory")))
    }

    fn fail<T>(&mut self, message: &str) -> Option<T> {
        self.complain(message, 1);
        None
    }
}

/// sed's `s/old/new/`, for a pattern that is plain text.
fn substituted(script: &str, text: &str) -> Option<String> {
    let rest = script.strip_prefix('s')?;
    let [_, old, new, _] = rest.split(rest.chars().next()?).collect::<Vec<_>>()[..] else { return None };
    Some(text.replace(old, new))
}
