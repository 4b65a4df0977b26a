//! The few lines of an instance's console that tell why it has not joined. The rest is never kept.

use std::sync::LazyLock;

use drover_crds::NodeGroupSpec;
use regex_lite::Regex;

use super::redaction::{Redactor, is_option};

/// As much as EC2 keeps.
const MAX_INPUT: usize = 64 * 1024;
const MAX_LINES: usize = 4;
const MAX_LINE: usize = 160;
/// How far above the line that gives up its cause is looked for.
const REACH: usize = 20;

/// A step of the bootstrap has ended for good. Like the next lists, in lower case.
const GIVING_UP: [&str; 9] = [
    "failed to run module scripts-user",
    "failed to run module scripts_user",
    "exited with error on line",
    "failed to parse kubelet flag",
    "failed to validate kubelet flags",
    "failed to load kubelet config",
    "user data execution failed",
    "kernel panic",
    "emergency mode",
];
/// Between them they bring a node up, on one family or another.
const PROGRAMS: [&str; 13] = [
    "nodeadm",
    "kubelet",
    "containerd",
    "cloud-init",
    "cloud-final",
    "bootstrap",
    "early-boot-config",
    "pluto",
    "sundog",
    "settings",
    "ec2launch",
    "userdata",
    "user data",
];
const ERRORS: [&str; 14] = [
    "error",
    "fail",
    "fatal",
    "denied",
    "unauthorized",
    "not authorized",
    "unable to",
    "could not",
    "cannot",
    "not found",
    "no such",
    "invalid",
    "timeout",
    "timed out",
];

/// Colours, and what differs each time the same thing happens: uptimes, process ids and times of day.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        r"\x1b\[[0-9;?]*[A-Za-z]",
        r"^\[ *\d+\.\d+\]",
        r"\[\d+\]",
        // EC2 stamps its console now and then, even in the middle of a word.
        r"\[\d{4}-\d\d-\d\dT[\d:.]+\]",
        r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?:?(?: -)?",
        r"\b[EWF]\d{4} \d\d:\d\d:\d\d\.\d+ +\d+",
        r#""ts":[\d.]+,?"#,
    ];
    Regex::new(&parts.join("|")).expect("the pattern is valid")
});

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Console {
    pub is_blank: bool,
    /// Without this, the errors may be ones that are retried.
    pub has_given_up: bool,
    /// IAM has denied a call that every node makes.
    pub shows_denial: bool,
    /// Fit for a status, an event and a log.
    pub errors: Vec<String>,
}

struct Line<'a> {
    text: &'a str,
    lower: String,
}

impl Console {
    /// `spec` is the one that the instance was made from.
    pub fn read(output: &str, spec: &NodeGroupSpec) -> Self {
        let start = output.ceil_char_boundary(output.len().saturating_sub(MAX_INPUT));
        // A line that was cut may have lost what marks the rest as secret.
        let lines = output[start..].lines().skip((start > 0).into());
        let lines: Vec<_> = lines.map(|text| Line { text, lower: text.to_lowercase() }).collect();
        let end = lines.iter().position(Line::gives_up);
        let telling: Vec<_> = match end {
            Some(end) => {
                let causes = lines[end.saturating_sub(REACH)..end].iter().rev().filter(|line| line.is_error());
                let mut causes: Vec<_> = causes.filter(|line| !line.is_kernels()).take(MAX_LINES - 1).collect();
                causes.reverse();
                causes.into_iter().chain([&lines[end]]).collect()
            }
            None => lines.iter().filter(|line| line.is_error() && line.has_any(&PROGRAMS)).take(REACH).collect(),
        };

        let redactor = Redactor::of(spec);
        let mut errors = Vec::new();
        for line in telling {
            // The commands in someone else's launch template are unknown, and so are their secrets.
            let quote = if spec.launch_template.is_some() {
                line.keywords()
            } else {
                redactor.clean(&NOISE.replace_all(line.text, ""), MAX_LINE)
            };
            if !errors.contains(&quote) && errors.len() < MAX_LINES {
                errors.push(quote);
            }
        }
        Self {
            is_blank: output.trim().is_empty(),
            has_given_up: end.is_some(),
            shows_denial: lines.iter().any(Line::is_denial),
            errors,
        }
    }
}

impl Line<'_> {
    fn has_any(&self, signs: &[&str]) -> bool {
        signs.iter().any(|sign| self.lower.contains(sign))
    }

    fn gives_up(&self) -> bool {
        let is_fatal = self.has_any(&["failed to start", "fatal"]) && self.has_any(&PROGRAMS);
        (is_fatal || self.has_any(&GIVING_UP)) && !self.is_trace()
    }

    fn is_error(&self) -> bool {
        self.has_any(&ERRORS) && !self.is_trace()
    }

    fn is_denial(&self) -> bool {
        self.has_any(&["unauthorizedoperation", "accessdenied", "not authorized"])
            && self.has_any(&["describeinstances", "ecr:"])
    }

    /// `set -x` prints each command with its variables filled in.
    fn is_trace(&self) -> bool {
        let said = self.text.split_once("]: ").map_or(self.text, |(_, said)| said).trim_start();
        said.starts_with('+') && said.trim_start_matches('+').starts_with(' ')
    }

    /// It has an uptime, and no program's name and process id. A healthy kernel reports failures by the dozen.
    fn is_kernels(&self) -> bool {
        let uptime = self.text.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        uptime.is_some_and(|(seconds, said)| seconds.trim().parse::<f64>().is_ok() && !said.contains("]: "))
    }

    /// The line, less every word that is not in the lists above, or the name of a flag that was refused.
    fn keywords(&self) -> String {
        let first = |signs: &[&'static str]| signs.iter().copied().find(|sign| self.lower.contains(sign));
        let refused = self.text.split_once("unknown flag: ").and_then(|(_, rest)| rest.split(['=', '"', ' ']).next());
        let refused = refused.filter(|flag| is_option(flag) && flag.len() <= MAX_LINE / 2);
        let words = [first(&PROGRAMS), first(&GIVING_UP).or_else(|| first(&ERRORS)), refused];
        words.into_iter().flatten().collect::<Vec<_>>().join(": ")
    }
}
