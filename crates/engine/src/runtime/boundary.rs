//! The way into generated code, and back out of it.
#![allow(unsafe_code)]

use std::ops::Range;

use super::group::Group;
use crate::abi::Overwritten;
use crate::codegen::Code;
use crate::device::without_panic;

impl Group<'_> {
    /// Runs each of these work-items from the suspension numbered `resume` to its next.
    pub(super) fn enter(&mut self, mut items: Range<usize>, resume: u32) {
        while !items.is_empty() {
            let mut alone = self.run_packs(items.clone(), resume);
            if let Some(profiler) = &mut self.profiler {
                (alone.end, self.context.lanes) = profiler.prepare(items.start, items.end);
            }
            items.start = alone.end;
            if !alone.is_empty() {
                self.call(&self.run.variant.code, alone, resume);
            }
        }
    }

    /// Gives the first work-item of the pack that was abandoned, which is undone, or else the end.
    pub(super) fn call_packs(&mut self, code: &Code, items: Range<usize>, resume: u32) -> usize {
        self.context.next_pack = items.start as u64;
        self.call(code, items, resume);
        while self.context.undo_top != self.context.undo_log {
            self.context.undo_top -= size_of::<Overwritten>() as u64;
            // SAFETY: the code has made this entry, for bytes that it then wrote itself.
            unsafe {
                let entry = &*(self.context.undo_top as *const Overwritten);
                let old = &entry.old[..entry.bytes as usize];
                (entry.address as *mut u8).copy_from(old.as_ptr(), old.len());
            }
        }
        self.context.next_pack as usize
    }

    fn call(&mut self, code: &Code, items: Range<usize>, resume: u32) {
        assert!(items.start < items.end && items.end <= self.states.len());
        (self.context.first_item, self.context.end_item) = (items.start as u64, items.end as u64);
        self.context.resume = resume.into();
        // SAFETY: the code was compiled with this signature, for this launch's plan. It reaches
        // memory only through the context, and within the bounds that the descriptors give.
        unsafe {
            let code: extern "C" fn(*mut Group) = std::mem::transmute(code.address());
            code(self);
        }
    }
}

/// Answers a request of generated code.
///
/// # Safety
/// `group` must be what [`Group::enter`] passed to the code that is calling.
pub(crate) unsafe extern "C" fn serve(group: *mut (), request: u64, item: u64) {
    // SAFETY: `enter` is suspended in the call and doesn't use its reference meanwhile.
    let group = unsafe { &mut *group.cast::<Group>() };
    let served = without_panic(|| {
        group.serve(request as usize, item as u16);
        Ok(())
    });
    group.context.offered_repeat = 0;
    if let Err(error) = served {
        // A lookup's result is used as a descriptor, so it must be a real one.
        group.context.scratch[..2].copy_from_slice(&[group.context.objects, 0]);
        group.run.fail(error);
    }
}
