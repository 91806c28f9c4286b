//! Runs groups with probes on a stack of their own, so that they can be held at any event.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;
use std::ptr::{from_mut, from_ref, null};
use std::rc::Rc;
use std::sync::Arc;

use clscope_ir::{Loc, Space};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use parking_lot::Mutex;

use super::journal::Journal;
use super::{Event, Touched, Who};
use crate::abi::{PATIENCE, Triggers};
use crate::device::without_panic;
use crate::findings::Attempt;
use crate::kernel::ObjectId;
use crate::race::{AccessKind, Memory};
use crate::runtime::Run;
use crate::runtime::group::{Group, Here};
use crate::runtime::schedule::Progress;
use crate::{Error, Outcome};

/// Kernels are compiled on it too.
const STACK_BYTES: usize = 32 << 20;
const MOST_RESIDENT: usize = 1024;

/// An event, and the group in which it happened.
type Held = (Event, *mut ());

/// What the groups and the debugger share.
pub(in crate::runtime) struct Observer {
    pub(super) triggers: Triggers,
    pub(super) armed: Box<[Cell<bool>]>,
    pub(super) journal: Arc<Mutex<Journal>>,
    /// The stable addresses whose accesses are events.
    pub(super) traced: Cell<(u64, u64)>,
    pub(super) hears_waits: Cell<bool>,
    yielder: Cell<*const Yielder<(), Held>>,
    sightings: Cell<usize>,
}

/// Groups that are being observed, from one of them on.
pub(super) struct Segment<'a> {
    coroutine: Coroutine<(), Held, Result<Outcome, Error>>,
    observer: Rc<Observer>,
    group: *mut Group<'a>,
}

pub(super) enum Resumed {
    Event(Event),
    Ended(Result<Outcome, Error>),
}

impl Observer {
    pub(super) fn new(probes: usize, journal: Arc<Mutex<Journal>>) -> Observer {
        let armed: Box<[_]> = vec![Cell::new(false); probes].into();
        let triggers = Triggers::default();
        triggers.armed.set(armed.as_ptr() as u64);
        let (traced, hears_waits, sightings) = Default::default();
        Observer {
            triggers,
            armed,
            journal,
            traced,
            hears_waits,
            yielder: Cell::new(null()),
            sightings,
        }
    }

    fn is_leaving(&self) -> bool {
        self.triggers.leaving.get() != 0
    }

    fn hold(&self, event: Event, group: &mut Group) {
        if !self.is_leaving() {
            // SAFETY: only groups call this, and they live on the coroutine that set the pointer.
            unsafe { &*self.yielder.get() }.suspend((event, from_mut(group).cast()));
        }
    }

    /// Each stretch starts afresh, so that it runs alike whatever came before.
    pub(super) fn work(&self, run: &Run, mut next: u32) -> Result<(), Error> {
        // SAFETY: the groups are dropped before this function returns.
        let this = unsafe { &*from_ref(self) };
        let groups = run.launch.range.groups() as u32;
        let (mut idle, mut resident) = (Vec::new(), VecDeque::<Box<Group>>::new());
        let mut stalls = 0;
        while !run.queue.is_closed() && (next < groups || !resident.is_empty()) {
            if stalls >= resident.len() && next < groups && resident.len() < MOST_RESIDENT {
                let mut group = idle.pop().map_or_else(|| Group::new(run), Ok)?;
                group.observer = Some(this);
                group.context.triggers = from_ref(&self.triggers) as u64;
                group.context.patience = PATIENCE;
                if resident.is_empty() {
                    self.journal.lock().mark(next);
                    self.triggers.tick.set(0);
                    self.hold(Event::Stretch(next), &mut group);
                    if self.is_leaving() {
                        break;
                    }
                }
                group.start(next);
                resident.push_front(group);
                (next, stalls) = (next + 1, 0);
            }
            let mut group = resident.pop_front().expect("one was resident, or has just started");
            if group.advance() == Progress::Stalled {
                resident.push_back(group);
                stalls += 1;
            } else {
                self.hold(Event::Finished(group.clock.group), &mut group);
                idle.push(group);
                stalls = 0;
            }
        }
        Ok(())
    }
}

impl<'a> Segment<'a> {
    pub fn new(
        observer: Rc<Observer>,
        body: impl FnOnce(&Observer) -> Result<Outcome, Error> + 'a,
    ) -> Result<Segment<'a>, Error> {
        type Body<'a> = Box<dyn FnOnce(&Observer) -> Result<Outcome, Error> + 'a>;
        // SAFETY: the coroutine has ended by the time that the segment is dropped, within `'a`.
        let body = unsafe { std::mem::transmute::<Body<'a>, Body<'static>>(Box::new(body)) };
        let stack = DefaultStack::new(STACK_BYTES).map_err(|_| Error::OutOfMemory)?;
        observer.triggers.leaving.set(0);
        observer.sightings.set(0);
        let shared = observer.clone();
        let coroutine = Coroutine::with_stack(stack, move |yielder, ()| {
            shared.yielder.set(yielder);
            without_panic(|| body(&shared))
        });
        Ok(Segment { coroutine, observer, group: std::ptr::null_mut() })
    }

    pub fn resume(&mut self) -> Resumed {
        self.group = std::ptr::null_mut();
        match self.coroutine.resume(()) {
            CoroutineResult::Yield((event, group)) => {
                self.group = group.cast();
                Resumed::Event(event)
            }
            CoroutineResult::Return(outcome) => Resumed::Ended(outcome),
        }
    }

    /// The group of the last event.
    pub fn group(&mut self) -> Option<&mut Group<'a>> {
        // SAFETY: the coroutine lent it for as long as it is suspended.
        unsafe { self.group.as_mut() }
    }
}

impl Drop for Segment<'_> {
    /// Generated code can't be unwound, so each work-item returns at its next probe.
    fn drop(&mut self) {
        self.observer.triggers.leaving.set(1);
        self.observer.triggers.alarm.set(0);
        self.group().into_iter().for_each(|group| group.run.queue.close());
        while !self.coroutine.done() {
            self.resume();
        }
    }
}

impl Group<'_> {
    fn observed(&self, item: u16) -> Who {
        Who { group: self.clock.group, item }
    }

    pub(in crate::runtime) fn observe_probe(&mut self, probe: u32, item: u16) {
        if let Some(observer) = self.observer {
            observer.hold(Event::Probe { probe, who: self.observed(item) }, self);
        }
    }

    pub(in crate::runtime) fn observe_waits(&mut self, items: Range<usize>, state: u32, loc: Loc) {
        let Some(observer) = self.observer.filter(|it| it.hears_waits.get()) else { return };
        for item in items {
            if self.states[item] == state {
                observer.hold(Event::Wait { who: self.observed(item as u16), loc }, self);
            }
        }
    }

    pub(in crate::runtime) fn observe_access(
        &mut self,
        here: Here,
        id: ObjectId,
        attempt: Attempt,
    ) {
        let Some(observer) = self.observer else { return };
        let (Attempt { kind, offset, bytes }, who) = (attempt, self.observed(here.item));
        let address = |group: &Self| group.stable_start(group.object(id).0) + offset;
        if kind.writes() {
            self.log_write(id, offset, bytes);
            if observer.triggers.writes.get() != 0 {
                observer.hold(Event::Write { address: address(self), bytes, who }, self);
            }
        }
        let (start, end) = observer.traced.get();
        if start < end && address(self) < end && start < address(self) + bytes {
            let is_local = self.object(id).1.subject.space == Space::Local;
            let touched = Touched {
                address: address(self),
                bytes,
                who,
                writes: kind.writes(),
                is_atomic: matches!(kind, AccessKind::AtomicRead | AccessKind::AtomicWrite),
                loc: here.loc,
                epoch: self.clock.epoch[if is_local { Memory::Local } else { Memory::Global }],
            };
            observer.hold(Event::Access(touched), self);
        }
    }

    pub(super) fn log_write(&self, id: ObjectId, offset: u64, bytes: u64) {
        let (descriptor, object) = self.object(id);
        if let Some((observer, region)) = self.observer.zip(object.subject.binding.region.as_ref())
        {
            observer.journal.lock().log(region, descriptor.bits, offset, bytes);
        }
    }

    pub(in crate::runtime) fn observe_report(&mut self, item: u16) {
        let Some(observer) = self.observer else { return };
        let sightings = self.run.log.sightings();
        if observer.sightings.replace(sightings) != sightings {
            observer.hold(Event::Finding { who: self.observed(item) }, self);
        }
    }
}
