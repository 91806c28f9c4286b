//! Sends each request of the code to what carries it out.

use clscope_ir::Fault;
use clscope_passes::Root;

use super::group::{Group, Here};
use super::operands::{Operands, Scalar};
use crate::abi::Request;
use crate::findings::{Bug, Use};
use crate::kernel::ObjectId;
use crate::race::{AccessKind, Scope};

impl Group<'_> {
    pub(super) fn serve(&mut self, request: usize, item: u16) {
        let step = &self.run.variant.tables.requests[request];
        let here = Here { item, loc: step.loc, site: step.site };
        let operands = &mut Operands::new(&step.operands, |index| self.context.scratch[index]);
        match step.what {
            Request::Load(access) => {
                let place = self.locate(here, &operands.pointer(), access.into(), AccessKind::Read);
                let (place, bytes) = (
                    place.map(|it| if access.speculative { it.unwatched() } else { it }),
                    access.ty.bytes(),
                );
                for lane in 0..access.lanes as usize {
                    let scalar =
                        place.map(|place| self.read(here, place.plus(lane as u64 * bytes), bytes));
                    self.answer(lane, scalar.unwrap_or_default());
                }
            }
            Request::Store(access) => {
                let place =
                    self.locate(here, &operands.pointer(), access.into(), AccessKind::Write);
                let (Some(place), bytes) = (place, access.ty.bytes()) else { return };
                for lane in 0..u64::from(access.lanes) {
                    self.write(
                        here,
                        place.plus(lane * bytes),
                        bytes,
                        operands.scalar(),
                        access.copying,
                    );
                }
            }
            Request::Copy { align, unit } => self.copy(here, operands, align, unit),
            Request::Fill { align, unit } => self.fill(here, operands, align, unit),
            Request::Atomic(atomic) => {
                let old = self.atomic(here, atomic, operands);
                self.answer(0, old);
            }
            Request::Fence => {
                self.clock.fence(
                    item,
                    Scope::from_spirv(operands.scalar().value),
                    operands.scalar().value as u32,
                );
                self.publish_clock();
            }
            Request::Image(op) => self.image(here, op, operands),
            Request::Printf(ref arguments) => self.printf(here, arguments, operands),
            Request::AssertionFailed => {
                let text = self.string(here, &operands.pointer());
                self.give_up(here, Bug::Assertion(String::from_utf8_lossy(&text).into_owned()));
            }
            Request::Unreachable => self.give_up(here, Bug::Unreachable),
            Request::Begin(variable) => self.begin(item, variable),
            Request::Lookup(cache) => self.look_up(item, operands.word(), cache),
            Request::Stray => {
                self.note_stray(operands.word(), ObjectId::from_u32(operands.word() as u32))
            }
            Request::Fault(fault) => self.fault(here, fault, operands.word() as u32),
            Request::UndefinedBranch => {
                self.report_undefined(here, operands.word() as u32, Use::Branch)
            }
            Request::Probe(probe) => self.observe_probe(probe, item),
            Request::Poll => self.poll(Some(here)),
            Request::LogFull => self.profiler.iter_mut().for_each(|it| it.make_room()),
        }
    }

    pub(super) fn answer(&mut self, index: usize, scalar: Scalar) {
        self.context.scratch[3 * index..][..3].copy_from_slice(&scalar.words());
    }

    /// The work-item may now miss barriers, which is no further finding.
    fn give_up(&mut self, here: Here, bug: Bug) {
        if !self.is_poisoned(here.item) {
            self.report(here, ObjectId::NULL, bug);
        }
        self.poison(here.item);
        self.diverged = true;
    }

    fn fault(&mut self, here: Here, fault: Fault, origin: u32) {
        match fault {
            _ if origin != 0 => self.report_undefined(here, origin, Use::Divisor),
            Fault::DeadVariable(id) => {
                self.report(here, self.run.kernel.objects.id(Root::Variable(id)), Bug::Dead)
            }
            _ if self.is_poisoned(here.item) => {}
            _ => self.report(here, ObjectId::NULL, Bug::Fault(fault)),
        }
    }
}
