//! Decides, as commands are enqueued, which could race: those that may use the same memory with
//! nothing to order them. Only such a launch needs to record the bytes that it touches.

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
    /// Every earlier user precedes one of these.
    latest: Vec<Point>,
    /// Those without a rival so far. Each precedes the next.
    uncontended: Vec<Point>,
}

impl Contention {
    /// Adds a user, and gives the times of those that have now got a rival, its own included.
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

    /// Keeps the users that still matter, and gives their number.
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
