//! Mangling text, mostly in ways that leave it nearly right.

use std::ops::Range;

use fastrand::Rng;

/// What means something to YAML, JSON, an ARN or a terminal.
const TOKENS: &str = "- |: |? |, |[|]|{|}|[]|{}|\"|'|#| #|&a |*a|<<: *a|!!str |!!binary |!x,|%|---\n|...\n|>-\n|\t|\r|\r\n|\n|\n  |  |\
                      \\|\\u0000|\\ud800|\0|\x1b[2J|\u{85}|\u{a0}|\u{2028}|\u{feff}|İ|ſ|\u{212a}|😀|null|~|no|true|0x1F|1e999|.inf|-1|010|\
                      4294967296|99999999999999999999|{{|{{resolve:|${A}|/|//|:|*|role/|user/|sso: {}";

pub fn mutate(dice: &mut Rng, samples: &[Vec<u8>]) -> Vec<u8> {
    let mut text = dice.choice(samples).unwrap().clone();
    let tokens: Vec<_> = TOKENS.split('|').chain(["|", "|+\n"]).collect();
    for _ in 0..dice.choice([1, 1, 1, 2, 2, 3, 8]).unwrap() {
        let other = dice.choice(samples).unwrap();
        let token = dice.choice(&tokens).unwrap().as_bytes().to_vec();
        let at = dice.usize(..=text.len());
        let (line, word) = (around(&text, at, b"\n"), around(&text, at, b" \n\",:"));
        let elsewhere = dice.usize(..=other.len());
        let (range, replacement) = match dice.u8(..14) {
            0 => (at..text.len(), Vec::new()),
            1 => (at..text.len().min(at + dice.usize(1..6)), Vec::new()),
            2 => (at..text.len().min(at + 1), vec![dice.u8(..)]),
            3..=4 => (at..at, token),
            5..=6 => (word, token),
            7..=8 => (word, other[around(other, elsewhere, b" \n\",:")].to_vec()),
            9 => (word.clone(), text[word].to_ascii_uppercase()),
            10 => (line, Vec::new()),
            11 => (line.start..line.start, [&other[around(other, elsewhere, b"\n")], b"\n"].concat()),
            12 => (line.start..line.start, [&text[line], b"\n"].concat()),
            _ => (at..at, token.repeat(dice.usize(2..200))),
        };
        text.splice(range, replacement);
    }
    text
}

/// The stretch between two delimiters that holds this place.
fn around(text: &[u8], at: usize, delimiters: &[u8]) -> Range<usize> {
    let start = text[..at].iter().rposition(|byte| delimiters.contains(byte)).map_or(0, |index| index + 1);
    start..text[at..].iter().position(|byte| delimiters.contains(byte)).map_or(text.len(), |length| at + length)
}

/// Cuts out ever smaller pieces for as long as it still fails.
pub fn shrink(mut text: Vec<u8>, fails: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    for length in [256, 64, 16, 4, 1] {
        let mut start = 0;
        while start + length <= text.len() {
            let shorter = [&text[..start], &text[start + length..]].concat();
            if fails(&shorter) {
                text = shorter;
            } else {
                start += length;
            }
        }
    }
    text
}
