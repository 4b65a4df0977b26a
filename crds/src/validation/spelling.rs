//! Guessing what a misspelled word was meant to be.

/// The known word that differs only in case, or else by the fewest slips, if they are few.
pub fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.trim().to_lowercase().replace(['_', '-', ' '], "");
    let allowed = (word.len() / 3).min(3);
    let candidates = known.into_iter().filter(|known| known.len().abs_diff(word.len()) <= allowed);
    let distances = candidates.map(|known| (strsim::levenshtein(&word, &known.to_lowercase()), known));
    distances.min().filter(|(distance, _)| *distance <= allowed).map(|(_, known)| known)
}
