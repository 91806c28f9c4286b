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
use crate::position::{Level, Position};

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
    /// The memory that the lanes of a sub-group access in lock step.
    pub contended: *const [Range<u64>],
    /// An address above all of the work-item's private memory.
    pub stack_top: u64,
    /// How many times the work-item has polled.
    pub polls: u32,
    pub yielder: *const Yielder<(), Stop>,
}

type Stop = (Pause, *const Level);

/// Why a work-item is suspended.
pub(crate) enum Pause {
    /// The work-item may be waiting for another's write.
    Yielding,
    /// The work-item is about to access shared memory, and may go on when its turn comes.
    Step,
    BeforeReturn,
    Rendezvous(Rendezvous),
}

/// A barrier or a collective at which a work-item waits.
pub(crate) struct Rendezvous {
    pub is_of_group: bool,
    /// Every work-item of the group or sub-group must arrive.
    pub is_uniform: bool,
    /// The number of a collective's request. None for a barrier, since all barriers count as one.
    pub site: Option<u64>,
    /// The collective, with the words that hold its operands and will hold its results.
    pub collective: Option<(Collective, *mut [u64])>,
}

/// A work-item that has started and not finished.
pub(crate) struct Suspended {
    coroutine: Option<Coroutine<(), Stop, ()>>,
    pub pause: Pause,
    pub position: Position,
    /// The lanes at later positions run first, since this one may be waiting for them.
    pub is_passed_over: bool,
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
        let body = move |yielder: &Yielder<(), Stop>, ()| {
            self.yielder = yielder;
            self.enter();
        };
        let stack = run.device.stacks.take(bytes + SPARE_STACK)?;
        // SAFETY: the body borrows only from the run and from the group that owns the coroutine.
        let coroutine = Some(unsafe { Coroutine::with_stack_unchecked(stack, body) });
        let (pause, position) = (Pause::Yielding, Position::default());
        let mut item = Suspended { coroutine, pause, position, is_passed_over: false };
        Ok(item.resume(&run.device.stacks).then_some(item))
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
    pub fn wait(&mut self, pause: Pause) {
        self.item.pauses += 1;
        // SAFETY: the yielder is null, or belongs to the running coroutine.
        if let Some(yielder) = unsafe { self.yielder.as_ref() } {
            yielder.suspend((pause, self.item.position));
        }
    }
}

impl Suspended {
    /// Runs the work-item until it next waits. Returns false if it finishes instead.
    pub fn resume(&mut self, stacks: &Stacks) -> bool {
        let outcome = self.coroutine.as_mut().map(|coroutine| coroutine.resume(()));
        let Some(CoroutineResult::Yield((pause, level))) = outcome else {
            stacks.0.lock().extend(self.coroutine.take().map(Coroutine::into_stack));
            return false;
        };
        self.pause = pause;
        // SAFETY: the work-item has just been suspended, and set its position before that.
        unsafe { self.position.read(level) };
        true
    }

    /// Whether the work-item waits until the rest of its group or sub-group can go no further.
    pub fn waits_for_all(&self) -> bool {
        self.rendezvous().is_some_and(|it| it.is_uniform || it.is_of_group)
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
