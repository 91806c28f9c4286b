//! Runs one work-item, on the thread's stack or on one of its own.
//!
//! A debugger knows a frame by its address. So for `next` to come back to the same work-item
//! after a barrier, that work-item's frames must stay where they are while the others run.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr;

use clscope_base::Error;
use clscope_ir::sync::Collective;
use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use parking_lot::Mutex;

use crate::Run;
use crate::abi::Item;

/// Extra stack for the run-time, for signal handlers, and for functions that a debugger calls.
const SPARE_STACK: u64 = 128 << 10;

/// A work-item, with what the run-time needs to serve it.
#[repr(C)]
pub(crate) struct Fiber<'a> {
    /// This must be the first field, so that the code's pointer to the item also points to the
    /// fiber.
    pub item: Item,
    pub run: &'a Run<'a>,
    /// The group's local memory.
    pub locals: *const [Range<u64>],
    /// An address above all of the work-item's private memory.
    pub stack_top: u64,
    /// How many `Yield` requests the work-item has made.
    pub yields: u32,
    pub yielder: *const Yielder<(), Pause>,
}

/// Why a work-item is suspended.
pub(crate) enum Pause {
    /// The work-item may be waiting for another's write.
    Yielding,
    BeforeReturn,
    Rendezvous(Rendezvous),
}

/// A barrier or a collective at which a work-item waits.
pub(crate) struct Rendezvous {
    pub is_of_group: bool,
    /// Every work-item of the group or sub-group must arrive.
    pub is_uniform: bool,
    /// The return addresses that identify a collective, outermost first. Empty for a barrier.
    pub place: Vec<u64>,
    /// The collective, with the words that hold its operands and will hold its results.
    pub collective: Option<(Collective, *mut [u64])>,
}

/// A work-item that has started and not finished.
pub(crate) struct Suspended {
    coroutine: Option<Coroutine<(), Pause, ()>>,
    pub pause: Pause,
}

/// A pool of unused stacks. Each has been registered with Valgrind.
#[derive(Default)]
pub(crate) struct Stacks(Mutex<Vec<DefaultStack>>);

impl Stacks {
    fn take(&self, bytes: u64) -> Result<DefaultStack, Error> {
        let fits = |stack: &DefaultStack| (stack.base().get() - stack.limit().get()) as u64 > bytes;
        let bytes = bytes.next_multiple_of(SPARE_STACK) as usize;
        let known = self.0.lock().pop().filter(fits);
        known.map_or_else(|| DefaultStack::new(bytes), Ok).map_err(|error| {
            Error::System(format!("cannot give a work-item a stack of {bytes} bytes: {error}"))
        })
    }
}

impl Fiber<'_> {
    /// Runs the work-item until it first waits, if it does.
    pub fn start(mut self) -> Result<Option<Suspended>, Error> {
        let run = self.run;
        let Some(bytes) = run.own_stacks else {
            self.enter();
            return Ok(None);
        };
        let body = move |yielder: &Yielder<(), Pause>, ()| {
            self.yielder = yielder;
            self.enter();
        };
        let stack = run.device.stacks.take(bytes + SPARE_STACK)?;
        // SAFETY: the body borrows only from the run and from the group that owns the coroutine.
        let coroutine = Some(unsafe { Coroutine::with_stack_unchecked(stack, body) });
        Ok(Suspended { coroutine, pause: Pause::Yielding }.resume(&run.device.stacks))
    }

    #[inline(never)]
    fn enter(&mut self) {
        let marker = 0u8;
        self.stack_top = ptr::from_ref(&marker) as u64;
        // SAFETY: the code was compiled with this signature. The program is responsible for what it
        // does with its pointers, as in host code.
        unsafe {
            let entry: extern "C" fn(*mut Fiber) = std::mem::transmute(self.run.entry);
            entry(self);
        }
    }

    /// Suspends this work-item, so that others can run.
    pub fn wait(&self, pause: Pause) {
        // SAFETY: the yielder is null, or belongs to the running coroutine.
        if let Some(yielder) = unsafe { self.yielder.as_ref() } {
            yielder.suspend(pause);
        }
    }
}

impl Suspended {
    /// Runs the work-item until it next waits. Returns None if it finishes.
    pub fn resume(mut self, stacks: &Stacks) -> Option<Suspended> {
        if let CoroutineResult::Yield(pause) = self.coroutine.as_mut()?.resume(()) {
            self.pause = pause;
            return Some(self);
        }
        stacks.0.lock().push(self.coroutine.take()?.into_stack());
        None
    }

    pub fn rendezvous(&self) -> Option<&Rendezvous> {
        if let Pause::Rendezvous(rendezvous) = &self.pause { Some(rendezvous) } else { None }
    }

    /// The operands of the collective that the work-item waits at, which its results overwrite.
    pub fn words(&mut self) -> &mut [u64] {
        match self.rendezvous().and_then(|rendezvous| rendezvous.collective) {
            // SAFETY: the words are on the work-item's stack, which nothing else uses while it
            // waits.
            Some((_, words)) => unsafe { &mut *words },
            None => &mut [],
        }
    }
}

impl Drop for Suspended {
    fn drop(&mut self) {
        if let Some(coroutine) = &mut self.coroutine {
            // SAFETY: nothing on the stack of a waiting work-item has a destructor.
            unsafe { coroutine.force_reset() }
        }
    }
}
