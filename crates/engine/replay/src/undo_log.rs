//! The undo log, which can restore global memory to its state before any group of a launch.
//!
//! Each region that may be written is copied once. Observed groups also log what they overwrite, so
//! that a short step back costs only as much as the writes that it undoes.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use clscope_base::{Block, Error, ObjectId, Region};
use clscope_runtime::GroupMemory;

const MAX_ENTRIES: usize = 4 << 20;
const PAGE: usize = 4096;

#[derive(Clone, Copy)]
pub struct Contents<'a> {
    pub data: &'a [u8],
    /// A set bit marks a defined bit of `data`. None if all are defined.
    pub defined: Option<&'a [u8]>,
}

impl Contents<'_> {
    pub fn is_defined(&self, span: Range<usize>) -> bool {
        const ALL: &[u8] = &[u8::MAX; 4096];
        self.defined
            .is_none_or(|bits| bits[span].chunks(ALL.len()).all(|it| *it == ALL[..it.len()]))
    }
}

#[derive(Default)]
pub(crate) struct UndoLog {
    copies: Vec<Original>,
    entries: Vec<Entry>,
    /// The checkpoints: each group that memory can be rewound to, with the number of entries before
    /// it.
    checkpoints: Vec<(u32, usize)>,
    pub failure: Option<Error>,
}

struct Original {
    region: Region,
    data: Block,
    shadow: Option<Block>,
    taints: Option<Block>,
    /// Part of the region has been undefined at some time during this launch.
    needs_shadow: bool,
}

struct Entry {
    offset: u64,
    data: [u8; 8],
    shadow: [u8; 8],
    taints: [u8; 8],
    copy: u32,
    bytes: u8,
}

/// # Safety
/// The range must be readable, and nothing may write it while the slice lives.
pub(crate) unsafe fn bytes_at<'a>(address: u64, bytes: u64) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(address as *const u8, bytes as usize) }
}

/// Writes `data` at an address. It skips pages that would not change, since the host may have lent
/// memory that is read-only.
///
/// # Safety
/// The range must be readable, and writable wherever it differs from `data`.
pub(crate) unsafe fn overwrite(address: u64, data: &[u8]) {
    for (at, page) in (address..).step_by(PAGE).zip(data.chunks(PAGE)) {
        // SAFETY: the caller's promise.
        unsafe {
            if bytes_at(at, page.len() as u64) != page {
                (at as *mut u8).copy_from(page.as_ptr(), page.len());
            }
        }
    }
}

impl Original {
    fn new(region: &Region) -> Option<Original> {
        let copy = |address: u64| {
            // SAFETY: a live region, and its shadow, are this long.
            let all = unsafe { bytes_at(address, region.bytes) };
            Block::new(region.bytes).inspect(|block| block.write_all(0, all))
        };
        let (allocation, mut shadow, mut taints) = (&region.allocation, None, None);
        if let Some(bits) = allocation.definedness() {
            let start = bits.address() + region.offset;
            shadow = Some(copy(start)?);
            if allocation.is_tainted() {
                taints = Some(copy(start + allocation.to_taints())?);
            }
        }
        let (data, needs_shadow) = (copy(region.address())?, shadow.is_some());
        Some(Original { region: region.clone(), data, shadow, taints, needs_shadow })
    }

    fn live_shadow(&self) -> Option<Arc<Block>> {
        match self.needs_shadow {
            true => self.region.allocation.definedness_to_clear(self.region.offset),
            false => self.region.allocation.definedness(),
        }
    }

    fn restore(&self) {
        let Region { offset, bytes, .. } = self.region;
        // SAFETY: the region is live throughout the launch, and the copy is as long.
        unsafe { overwrite(self.region.address(), bytes_at(self.data.address(), bytes)) };
        let Some(live) = self.live_shadow() else { return };
        match &self.shadow {
            Some(saved) => live.copy_from(offset, saved, 0, bytes),
            None => live.fill(offset, bytes, u8::MAX),
        }
        let taints = offset + self.region.allocation.to_taints();
        match &self.taints {
            Some(saved) => live.copy_from(taints, saved, 0, bytes),
            None => live.clear(taints, bytes),
        }
    }
}

impl UndoLog {
    /// Copies a region unless it has a copy, and returns the copy's index. Call this before the
    /// first write to the region.
    pub fn save(&mut self, region: &Region) -> Option<usize> {
        let is_same = |copy: &Original| {
            (copy.region.address(), copy.region.bytes) == (region.address(), region.bytes)
        };
        self.copies.iter().position(is_same).or_else(|| {
            let copy = Some(region).filter(|it| !it.freed && it.bytes > 0).map(Original::new)?;
            self.failure = self.failure.take().or(copy.is_none().then_some(Error::OutOfMemory));
            self.copies.push(copy?);
            Some(self.copies.len() - 1)
        })
    }

    pub fn covers(&self, address: u64) -> bool {
        self.copies.iter().any(|it| address.wrapping_sub(it.region.address()) < it.region.bytes)
    }

    /// The contents that a range had at the start of the launch, if its region has been saved.
    pub fn original(&self, address: u64, bytes: u64) -> Option<Contents<'_>> {
        self.copies.iter().find_map(|copy| {
            let offset = address.checked_sub(copy.region.address())?;
            (bytes <= copy.region.bytes.checked_sub(offset)?).then_some(())?;
            // SAFETY: the range is inside the region, and its copies are as long and never change.
            let slice = |block: &Block| unsafe { bytes_at(block.address() + offset, bytes) };
            Some(Contents { data: slice(&copy.data), defined: copy.shadow.as_ref().map(slice) })
        })
    }

    /// Logs a range of an object that is about to be written, if the object is in global memory.
    pub fn log_write(&mut self, memory: &GroupMemory, id: ObjectId, offset: u64, bytes: u64) {
        let (descriptor, object) = memory.object(id);
        if let Some(region) = &object.info.binding.region {
            self.log(region, descriptor.bits, offset, bytes);
        }
    }

    /// Logs a range that is about to be written. `shadow` is the address of the region's shadow, or
    /// 0.
    fn log(&mut self, region: &Region, shadow: u64, offset: u64, bytes: u64) {
        assert!(offset <= region.bytes && bytes <= region.bytes - offset);
        let Some(copy) = self.save(region) else { return };
        if self.entries.len() > MAX_ENTRIES {
            self.forget();
        }
        for at in (offset..offset + bytes).step_by(8).filter(|_| !self.checkpoints.is_empty()) {
            let bytes = (offset + bytes - at).min(8);
            let read = |start: u64| {
                let mut word = [u8::MAX; 8];
                if start != 0 {
                    // SAFETY: the range is inside the region, and its shadow is as long.
                    word[..bytes as usize].copy_from_slice(unsafe { bytes_at(start + at, bytes) });
                }
                word
            };
            let taints = read(if shadow == 0 { 0 } else { shadow + region.allocation.to_taints() });
            let (data, shadow) = (read(region.address()), read(shadow));
            self.copies[copy].needs_shadow |= shadow != [u8::MAX; 8];
            let (copy, bytes) = (copy as u32, bytes as u8);
            self.entries.push(Entry { offset: at, data, shadow, taints, copy, bytes });
        }
    }

    /// Sets a checkpoint at the start of this group. Every write from now on must be logged.
    pub fn checkpoint(&mut self, group: u32) {
        if self.entries.len() > MAX_ENTRIES / 2 || self.checkpoints.len() > MAX_ENTRIES {
            self.forget();
        }
        if self.checkpoints.last().is_none_or(|&(last, _)| last != group) {
            self.checkpoints.push((group, self.entries.len()));
        }
    }

    /// Drops all entries and checkpoints. Call this before memory changes without being logged.
    pub fn forget(&mut self) {
        self.entries.clear();
        self.checkpoints.clear();
    }

    /// Restores memory to the start of this group or of an earlier one, and returns that group.
    pub fn rewind(&mut self, group: u32) -> u32 {
        self.checkpoints.truncate(self.checkpoints.partition_point(|&(marked, _)| marked <= group));
        let Some(&(reached, kept)) = self.checkpoints.last() else {
            self.forget();
            // Where regions overlap, the first one saved has the original bytes, so it is restored
            // last.
            self.copies.iter().rev().for_each(Original::restore);
            return 0;
        };
        let shadows: Vec<_> = self.copies.iter().map(Original::live_shadow).collect();
        for Entry { offset, data, shadow, taints, copy, bytes } in self.entries.drain(kept..).rev()
        {
            let region = &self.copies[copy as usize].region;
            // SAFETY: `log` found the range inside the region.
            unsafe { overwrite(region.address() + offset, &data[..bytes.into()]) };
            if let Some(live) = &shadows[copy as usize] {
                let at = region.offset + offset;
                live.write_all(at, &shadow[..bytes.into()]);
                if region.allocation.is_tainted() {
                    live.write_all(at + region.allocation.to_taints(), &taints[..bytes.into()]);
                }
            }
        }
        reached
    }
}
