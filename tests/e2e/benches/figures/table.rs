//! The results, as a Markdown table on standard output.

use std::time::Duration;

const PARTS: [&str; 9] =
    ["latency", "hostile", "mappings", "groups", "spot", "roll", "fleet", "large-roll", "large-fleet"];

/// Returns whether the command line asks for a part.
pub fn begin() -> impl Fn(&str) -> bool {
    let only: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    assert!(only.iter().all(|part| PARTS.contains(&part.as_str())), "the parts are {}", PARTS.join(", "));
    println!("| Work | Measure | Figure | Target | Met | From |\n|---|---|---|---|---|---|");
    move |part| only.is_empty() || only.iter().any(|wanted| wanted == part)
}

/// The rows about one piece of work.
pub struct Work(pub &'static str);

impl Work {
    pub fn at_most(&self, measure: &str, figure: f64, target: f64, unit: &str, from: &str) {
        let digits = if figure.fract() == 0.0 || figure >= 10.0 { 0 } else { 2 };
        let met = if figure <= target { "yes" } else { "**no**" };
        println!("| {} | {measure} | {figure:.digits$}{unit} | {target}{unit} | {met} | {from} |", self.0);
    }

    pub fn count(&self, measure: &str, figure: usize, target: usize) {
        self.at_most(measure, figure as f64, target as f64, "", "");
    }

    pub fn ratio(&self, measure: &str, time: Duration, baseline: Duration, target: f64) {
        let from = format!("{time:.1?} against {baseline:.1?}");
        self.at_most(measure, time.div_duration_f64(baseline), target, "×", &from);
    }
}
