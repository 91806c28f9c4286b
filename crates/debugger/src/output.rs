//! Lets what `printf` writes out once, however often its group is run.

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Output {
    /// By group: what has come out, and how many bytes the current run has written.
    printed: FxHashMap<u32, Vec<u8>>,
    produced: FxHashMap<u32, usize>,
    /// The debugger is only looking around.
    pub is_muted: bool,
    /// A value has been changed, so a line that differs from the last run's is no repeat.
    pub may_differ: bool,
}

impl Output {
    /// The part that is to be printed.
    pub fn unprinted(&mut self, texts: Vec<(u32, Vec<u8>)>) -> Vec<u8> {
        let mut fresh = Vec::new();
        for (group, text) in texts {
            let produced = self.produced.entry(group).or_default();
            let start = *produced;
            *produced += text.len();
            if self.is_muted {
                continue;
            }
            let printed = self.printed.entry(group).or_default();
            let before = printed.get(start..).unwrap_or_default();
            let mut repeated = before.len().min(text.len());
            let difference = before.iter().zip(&text).position(|(old, new)| old != new);
            if let Some(at) = difference.filter(|_| self.may_differ) {
                repeated = text[..at].iter().rposition(|&it| it == b'\n').map_or(0, |end| end + 1);
                printed.truncate(start + repeated);
            }
            printed.extend(&text[repeated..]);
            fresh.extend(&text[repeated..]);
        }
        fresh
    }

    pub fn rewind(&mut self) {
        self.produced.clear();
    }
}
