//! Maps each span of machine code to its source location.

use std::ops::Range;

use clscope_ir::Loc;
use cranelift_codegen::CompiledCode;
use cranelift_codegen::ir::SourceLoc;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Point {
    pub loc: Loc,
    /// Which copies of variables are up to date here, as an index in
    /// [`super::variables::Variables`].
    pub validity: usize,
}

pub(super) type CodeSpan = (Range<u64>, Point);

/// The points that Cranelift's source locations refer to. Location 0 is the prologue.
#[derive(Default)]
pub(super) struct Points(Vec<Point>);

impl Points {
    pub fn prologue() -> SourceLoc {
        SourceLoc::new(0)
    }

    pub fn add(&mut self, point: Point) -> SourceLoc {
        if self.0.last() != Some(&point) {
            self.0.push(point);
        }
        SourceLoc::new(self.0.len() as u32)
    }

    /// The spans of all the code after the prologue. Code that the register allocator adds belongs
    /// to the span before it, except at the start of a block, which may have any predecessor.
    pub fn spans(&self, compiled: &CompiledCode, base: u64) -> Vec<CodeSpan> {
        let (mut spans, mut done) = (Vec::<CodeSpan>::new(), 0);
        let end = base + compiled.code_buffer().len() as u64;
        for range in compiled.buffer.get_srclocs_sorted() {
            let Some(&point) = self.0.get(range.loc.bits().wrapping_sub(1) as usize) else {
                done = if range.loc.is_default() { done } else { range.end };
                continue;
            };
            let blocks = &compiled.bb_starts;
            let block = blocks[..blocks.partition_point(|&start| start <= range.start)].last();
            let start = block.filter(|&&start| start >= done).unwrap_or(&range.start);
            let start = base + u64::from(*start);
            done = range.end;
            match spans.last_mut() {
                _ if start >= end => continue,
                Some((_, last)) if *last == point => continue,
                Some((last, _)) if last.start == start => _ = spans.pop(),
                Some((last, _)) => last.end = start,
                None => {}
            }
            spans.push((start..end, point));
        }
        spans
    }
}

pub(super) fn lines(spans: &[CodeSpan]) -> Vec<(Range<u64>, Loc)> {
    let runs = spans.chunk_by(|a, b| a.1.loc == b.1.loc);
    runs.map(|run| (run[0].0.start..run[run.len() - 1].0.end, run[0].1.loc)).collect()
}
