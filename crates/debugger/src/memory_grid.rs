//! Reads a rectangular window of a buffer. Values are sampled, but every element counts for the
//! flags, so that a lone NaN shows in an overview.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use clscope_engine::debug::{Contents, View};
use clscope_expression::Result;
use clscope_report::debug::{ElementSlice, MemoryGrid, Window};

const MAX_PART_BYTES: u64 = 32;

struct Memory<'a> {
    parts: ElementSlice,
    now: Contents<'a>,
    at_launch: Option<Contents<'a>>,
}

pub fn read(view: &mut View, parts: ElementSlice, window: Window) -> Result<MemoryGrid> {
    window.check()?;
    let is_sound = (1..=MAX_PART_BYTES.min(parts.stride)).contains(&parts.bytes);
    is_sound.then_some(()).ok_or("an element can't have such a part")?;
    let outside = || format!("address {:#x} is outside every live buffer", parts.address);
    let object = view.object_at(parts.address).ok_or_else(outside)?;
    let bytes = object.address + object.bytes - parts.address;
    let count = bytes.checked_sub(parts.bytes).map_or(0, |last| last / parts.stride + 1);
    let window = Window { end: window.end.min(count), ..window };
    let cells = view.inspect(parts.address, bytes, |now, at_launch| {
        let memory = Memory { parts, now, at_launch };
        let [data, flags] =
            [memory.samples(window), memory.flags(window)].map(|it| BASE64_STANDARD.encode(it));
        MemoryGrid { data, flags }
    });
    cells.ok_or_else(outside)
}

impl Memory<'_> {
    /// The range of bytes from the first of these elements' parts to the end of the last.
    fn span(&self, elements: Range<u64>) -> Range<usize> {
        let ElementSlice { stride, bytes, .. } = self.parts;
        (elements.start * stride) as usize..((elements.end - 1) * stride + bytes) as usize
    }

    fn samples(&self, window: Window) -> Vec<u8> {
        let blank = vec![0; self.parts.bytes as usize];
        let part = |at: u64| &self.now.data[self.span(at..at + 1)];
        window.samples().flat_map(|at| at.map_or(&blank[..], part)).copied().collect()
    }

    fn flags(&self, window: Window) -> Vec<u8> {
        let columns = window.columns() as usize;
        let mut flags = vec![0; columns * window.rows() as usize];
        let starts = (0..window.height).map(|y| (y, window.first + y * window.pitch));
        for (y, start) in starts.take_while(|&(_, start)| start < window.end) {
            let end = window.end.min(start + window.width);
            let cells = &mut flags[(y / window.step) as usize * columns..][..columns];
            for flag in [MemoryGrid::UNDEFINED, MemoryGrid::CHANGED, MemoryGrid::NAN] {
                if cells.iter().all(|cell| cell & flag != 0) || !self.has(flag, start..end) {
                    continue;
                }
                for (cell, left) in cells.iter_mut().zip((start..end).step_by(window.step as usize))
                {
                    if *cell & flag == 0
                        && self.has(flag, left..end.min(left.saturating_add(window.step)))
                    {
                        *cell |= flag;
                    }
                }
            }
        }
        flags
    }

    fn has(&self, flag: u8, elements: Range<u64>) -> bool {
        let test = |span: Range<usize>| match flag {
            MemoryGrid::UNDEFINED => !self.now.is_defined(span),
            MemoryGrid::CHANGED => self.at_launch.is_some_and(|old| differ(old, self.now, span)),
            _ => self.parts.float.is_some_and(|size| has_nan(&self.now.data[span], size)),
        };
        match self.parts.stride == self.parts.bytes {
            true => test(self.span(elements)),
            false => elements.into_iter().any(|at| test(self.span(at..at + 1))),
        }
    }
}

fn differ(old: Contents, new: Contents, span: Range<usize>) -> bool {
    old.data[span.clone()] != new.data[span.clone()]
        || match (old.defined, new.defined) {
            (Some(old), Some(new)) => old[span.clone()] != new[span],
            _ => old.is_defined(span.clone()) != new.is_defined(span),
        }
}

/// The loops have no early exit, so that the compiler vectorises them.
fn has_nan(data: &[u8], size: u64) -> bool {
    fn any<const N: usize>(data: &[u8], is_nan: impl Fn([u8; N]) -> bool) -> bool {
        data.as_chunks().0.iter().fold(false, |found, &bytes| found | is_nan(bytes))
    }
    match size {
        2 => any(data, |bytes| half::f16::from_le_bytes(bytes).is_nan()),
        4 => any(data, |bytes| f32::from_le_bytes(bytes).is_nan()),
        _ => any(data, |bytes| f64::from_le_bytes(bytes).is_nan()),
    }
}
