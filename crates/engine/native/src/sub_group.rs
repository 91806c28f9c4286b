//! Chooses which lanes of a sub-group run next.

use crate::Run;
use crate::fiber::{Pause, Stacks, Suspended};
use crate::group::{meet, resume};
use crate::position::Position;

/// Why a sub-group's turn ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Turn {
    /// Each lane has finished, or waits for the whole group.
    Blocked,
    /// Some lanes may be waiting for another work-item's write.
    Spun,
    /// The next lanes to run would return from a function.
    BeforeReturn,
}

/// Runs the lanes at the least position, again and again. `may_return` lets the first of those
/// steps be a return. `next` is scratch space.
pub(crate) fn take_turn(
    lanes: &mut [Option<Suspended>],
    run: &Run,
    mut may_return: bool,
    next: &mut Position,
) -> Turn {
    let stacks = &run.device.stacks;
    loop {
        let is_ready = |lane: &Suspended| !lane.waits_for_all() && !lane.is_passed_over;
        let Some(first) = earliest(lanes, is_ready) else {
            if recall_passed_over(lanes) || release_uniform(lanes, stacks) {
                continue;
            }
            return Turn::Blocked;
        };
        if matches!(first.pause, Pause::BeforeReturn) && !may_return {
            return Turn::BeforeReturn;
        }
        may_return = false;
        next.copy_from(&first.position);
        let is_due = |lane: &Suspended| is_ready(lane) && lane.position == *next;
        let is_meeting = first.rendezvous().is_some();
        let mut has_spun = false;
        for lane in lanes.iter_mut().flatten() {
            if matches!(lane.pause, Pause::Yielding) && is_due(lane) {
                (lane.pause, has_spun) = (Pause::Step, true);
            }
        }
        // The turn ends before the read, since `p[i].x = v` must store what it has just loaded.
        if has_spun {
            pass_over_long_loop(lanes, next, run.lockstep.patience);
            return Turn::Spun;
        } else if is_meeting {
            meet(lanes, is_due);
        }
        resume(stacks, lanes, is_due);
    }
}

fn earliest(lanes: &[Option<Suspended>], among: impl Fn(&Suspended) -> bool) -> Option<&Suspended> {
    lanes.iter().flatten().filter(|lane| among(lane)).min_by_key(|lane| &lane.position)
}

/// Lanes that have polled for long may be waiting for lanes at later positions, so those go first.
fn pass_over_long_loop(lanes: &mut [Option<Suspended>], polling: &Position, patience: u32) {
    if let Some(depth) = polling.loop_past(patience.into()) {
        for lane in lanes.iter_mut().flatten().filter(|lane| !lane.waits_for_all()) {
            lane.is_passed_over |= lane.position.shares_loop(polling, depth);
        }
    }
}

/// Returns whether any lane had been passed over.
fn recall_passed_over(lanes: &mut [Option<Suspended>]) -> bool {
    lanes.iter_mut().flatten().fold(false, |any, it| any | std::mem::take(&mut it.is_passed_over))
}

/// Resumes the lanes at a rendezvous of the whole sub-group. Returns whether there was one.
fn release_uniform(lanes: &mut [Option<Suspended>], stacks: &Stacks) -> bool {
    let site = |lane: &Suspended| lane.rendezvous().filter(|it| !it.is_of_group).map(|it| it.site);
    let Some(first) = earliest(lanes, |lane| site(lane).is_some()).map(site) else { return false };
    meet(lanes, |lane| site(lane) == first);
    resume(stacks, lanes, |lane| site(lane) == first);
    true
}
