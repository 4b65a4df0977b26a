//! Columns and colour.

use std::env;
use std::io::{IsTerminal, stdout};

use anstream::{AutoStream, ColorChoice};

const GAP: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Plain,
    Coloured,
}

/// The values are ANSI's.
#[derive(Clone, Copy)]
pub enum Colour {
    Red = 31,
    Green = 32,
    Yellow = 33,
}

pub struct Cell {
    text: String,
    colour: Option<Colour>,
}

pub fn is_terminal() -> bool {
    stdout().is_terminal() && env::var_os("TERM").is_none_or(|term| term != "dumb")
}

impl Style {
    pub fn of_stdout() -> Self {
        if AutoStream::choice(&stdout()) == ColorChoice::Never { Self::Plain } else { Self::Coloured }
    }
}

impl<T: AsRef<str>> From<T> for Cell {
    /// Messages quote AWS and webhooks, whose line breaks and escapes must not reach the terminal.
    fn from(text: T) -> Self {
        Self { text: text.as_ref().replace(char::is_control, " "), colour: None }
    }
}

impl Cell {
    pub fn coloured(text: impl AsRef<str>, colour: Colour) -> Self {
        Self { colour: Some(colour), ..text.into() }
    }

    fn width(&self) -> usize {
        self.text.chars().count()
    }
}

/// One line for each row, with the columns aligned.
pub fn table(rows: &[Vec<Cell>], style: Style) -> String {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widest = |column| rows.iter().filter_map(|row| row.get(column)).map(Cell::width).max().unwrap_or(0);
    let widths: Vec<usize> = (0..columns).map(widest).collect();
    let padded = |(cell, width): (&Cell, &usize)| {
        let padding = " ".repeat(width + GAP - cell.width());
        match cell.colour.filter(|_| style == Style::Coloured) {
            Some(colour) => format!("\x1b[{}m{}\x1b[0m{padding}", colour as u8, cell.text),
            None => format!("{}{padding}", cell.text),
        }
    };
    rows.iter()
        .map(|row| row.iter().zip(&widths).map(padded).collect::<String>().trim_end().to_owned() + "\n")
        .collect()
}
