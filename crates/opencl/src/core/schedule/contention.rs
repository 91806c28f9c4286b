//! Decides, as commands are enqueued, which are *contended*: they may use the same memory as
//! another command, with nothing to order the two. Only a contended launch needs to record the
//! bytes that it touches.

use std::sync::Arc;

use clscope_engine::Allocation;
use rustc_hash::FxHashMap;

use super::order::{Order, Point, Time};

/// Memory that a command may use.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Resource {
    Allocation(usize),
    /// Every SVM and USM allocation, since each may hold pointers to the others.
    Shared,
    /// Every program-scope variable.
    Variables,
}

impl Resource {
    pub fn of(allocation: &Arc<Allocation>) -> Resource {
        Resource::Allocation(Arc::as_ptr(allocation) as usize)
    }
}

#[derive(Default)]
pub struct Contention(FxHashMap<Resource, Users>);

#[derive(Default)]
struct Users {
    /// The most recent commands that use the resource. Every earlier one happens before one of
    /// these.
    latest: Vec<Point>,
    /// The commands that are not contended so far. Each happens before the next.
    uncontended: Vec<Point>,
}

impl Contention {
    /// Adds a command that uses a resource. Returns the commands that this makes contended, which
    /// may include the new one.
    pub fn add(&mut self, order: &mut Order, resource: Resource, point: Point) -> Vec<Time> {
        let Users { latest, uncontended } = self.0.entry(resource).or_default();
        let mut precedes = |earlier: &mut Point| order.precedes(*earlier, point, point.time);
        while latest.pop_if(&mut precedes).is_some() {}
        let mut newly_contended = Vec::new();
        if latest.is_empty() {
            uncontended.push(point);
        } else {
            newly_contended.push(point.time);
            while let Some(contended) = uncontended.pop_if(|earlier| !precedes(earlier)) {
                newly_contended.push(contended.time);
            }
        }
        latest.push(point);
        newly_contended
    }

    pub fn forget(&mut self, resource: Resource) {
        self.0.remove(&resource);
    }

    /// Drops the commands that can no longer race, and returns how many are left.
    pub fn prune(&mut self, is_needed: impl Fn(Point) -> bool, horizon: Time) -> usize {
        self.0.retain(|_, users| {
            users.latest.retain(|&point| is_needed(point));
            users.uncontended.retain(|point| point.time >= horizon);
            !users.latest.is_empty()
        });
        self.0.shrink_to(2 * self.0.len() + 16);
        self.0.values().map(|users| users.latest.len() + users.uncontended.len()).sum()
    }
}
