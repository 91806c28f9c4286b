//! The way into generated code, and back out of it.
#![allow(unsafe_code)]

use std::ops::Range;

use super::group::Group;
use crate::device::without_panic;

impl Group<'_> {
    /// Runs each of these work-items from the suspension numbered `resume` to its next.
    pub(super) fn enter(&mut self, mut items: Range<usize>, resume: u32) {
        while !items.is_empty() {
            let mut end = items.end;
            if let Some(profiler) = &mut self.profiler {
                (end, self.context.lanes) = profiler.prepare(items.start, items.end);
            }
            self.call(items.start..end, resume);
            items.start = end;
        }
    }

    fn call(&mut self, items: Range<usize>, resume: u32) {
        assert!(items.start < items.end && items.end <= self.states.len());
        (self.context.first_item, self.context.end_item) = (items.start as u64, items.end as u64);
        self.context.resume = resume.into();
        // SAFETY: the code was compiled with this signature, for this launch's plan. It reaches
        // memory only through the context, and within the bounds that the descriptors give.
        unsafe {
            let code: extern "C" fn(*mut Group) =
                std::mem::transmute(self.run.variant.code.address());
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
