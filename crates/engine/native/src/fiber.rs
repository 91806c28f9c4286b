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

/// For the run-time, signal handlers, and functions that a debugger calls.
const SPARE_STACK: u64 = 128 << 10;

/// A work-item, with what the run-time needs to serve it.
#[repr(C)]
pub(crate) struct Fiber<'a> {
    /// First, so that the code's pointer to it is one to the whole.
    pub item: Item,
    pub run: &'a Run<'a>,
    /// The group's local memory.
    pub locals: *const [Range<u64>],
    /// Above all its private memory.
    pub stack_top: u64,
    /// How often it has been asked to give way.
    pub yields: u32,
    pub yielder: *const Yielder<(), Pause>,
}

pub(crate) enum Pause {
    /// It may be waiting for a write.
    Yielding,
    BeforeReturn,
    Rendezvous(Rendezvous),
}

pub(crate) struct Rendezvous {
    pub is_of_group: bool,
    /// Everyone in the scope is to come.
    pub is_uniform: bool,
    /// The calls that led here, outermost first. Empty for a barrier.
    pub place: Vec<u64>,
    /// With the words that hold its operands, and are to hold its results.
    pub collective: Option<(Collective, *mut [u64])>,
}

/// A work-item that has begun and not ended.
pub(crate) struct Suspended {
    coroutine: Option<Coroutine<(), Pause, ()>>,
    pub pause: Pause,
}

/// Stacks that are not in use. Each is known to Valgrind.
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
        // SAFETY: it borrows only from the run and from the group that holds it.
        let coroutine = Some(unsafe { Coroutine::with_stack_unchecked(stack, body) });
        Ok(Suspended { coroutine, pause: Pause::Yielding }.resume(&run.device.stacks))
    }

    #[inline(never)]
    fn enter(&mut self) {
        let marker = 0u8;
        self.stack_top = ptr::from_ref(&marker) as u64;
        // SAFETY: the code was compiled with this signature. What it does with its pointers is the
        // program's affair, as it is in host code.
        unsafe {
            let entry: extern "C" fn(*mut Fiber) = std::mem::transmute(self.run.entry);
            entry(self);
        }
    }

    /// Lets other work-items run.
    pub fn wait(&self, pause: Pause) {
        // SAFETY: it is null, or that of the coroutine which is running.
        if let Some(yielder) = unsafe { self.yielder.as_ref() } {
            yielder.suspend(pause);
        }
    }
}

impl Suspended {
    /// Runs it until it waits again, if it does.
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

    /// The operands of the collective that it waits at, and then its results.
    pub fn words(&mut self) -> &mut [u64] {
        match self.rendezvous().and_then(|rendezvous| rendezvous.collective) {
            // SAFETY: they are on its stack, which nothing else uses while it waits.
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
