//! Guessing what a misspelled word was meant to be.

/// The known word that differs only in case, or else by the fewest slips, if they are few.
pub fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.trim().to_lowercase().replace(['_', '-', ' '], "");
    let allowed = (word.len() / 3).min(3);
    let candidates = known.into_iter().filter(|known| known.len().abs_diff(word.len()) <= allowed);
    let distances = candidates.map(|known| (distance(word.as_bytes(), known.to_lowercase().as_bytes()), known));
    distances.min().filter(|(distance, _)| *distance <= allowed).map(|(_, known)| known)
}

/// Levenshtein's.
fn distance(one: &[u8], other: &[u8]) -> usize {
    let mut row: Vec<usize> = (0..=other.len()).collect();
    for (index, letter) in one.iter().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], index + 1);
        for (column, against) in other.iter().enumerate() {
            let cost = (diagonal + usize::from(letter != against)).min(row[column] + 1).min(row[column + 1] + 1);
            diagonal = std::mem::replace(&mut row[column + 1], cost);
        }
    }
    row[other.len()]
}
