//! Keeps the latest output of the program and the debugger, for the page.

use std::collections::VecDeque;

use super::protocol::Output;
use crate::streams::OutputKind;

const MAX_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct OutputLog {
    pieces: VecDeque<(OutputKind, String)>,
    bytes: usize,
    /// How many pieces there have been, in all runs.
    pub printed: usize,
    /// Whether some of this run's output has been dropped.
    is_cut: bool,
}

impl OutputLog {
    pub fn clear(&mut self) {
        *self = OutputLog { printed: self.printed, ..OutputLog::default() };
    }

    pub fn push(&mut self, kind: OutputKind, text: &str) {
        let start = text.floor_char_boundary(text.len().saturating_sub(MAX_BYTES));
        let text = anstream::adapter::strip_str(&text[start..]).to_string();
        self.is_cut |= start > 0;
        (self.printed, self.bytes) = (self.printed + 1, self.bytes + text.len());
        self.pieces.push_back((kind, text));
        while self.bytes > MAX_BYTES && self.pieces.len() > 1 {
            self.bytes -= self.pieces.pop_front().map_or(0, |(_, text)| text.len());
            self.is_cut = true;
        }
    }

    /// The pieces that are still kept, from the one with the number `from` on.
    pub fn since(&self, from: usize) -> Output {
        let first = self.printed - self.pieces.len();
        let pieces = self.pieces.iter().skip(from.saturating_sub(first)).cloned().collect();
        Output { first, end: self.printed, pieces, is_cut: self.is_cut }
    }
}
