//! Computes reductions, scans, shuffles and ballots over the work-items that take part in them.

use clscope_builtins::{combine, identity};
use clscope_ir::Type;
use clscope_ir::sync::{Collective, CollectiveOp, Combine};

use crate::origin;
use crate::scalar::Scalar;

/// One work-item's operands for one vector lane of a collective.
#[derive(Clone, Copy, Default)]
pub struct Member {
    /// The work-item's linear id within its group or sub-group.
    pub id: u32,
    /// The cluster size of a reduction, or the id of the work-item that a shuffle reads from.
    pub selector: Scalar,
    pub given: Scalar,
}

fn scan(op: Combine, ty: Type, members: &[Member]) -> impl Iterator<Item = Scalar> {
    let mut total: Option<Scalar> = None;
    members.iter().map(move |&Member { given, .. }| {
        let value = total.map_or(given.value, |it| combine(op, ty, it.value, given.value));
        *total.insert(Scalar::computed(value, &[total.unwrap_or_default(), given]))
    })
}

/// Each member's result for one vector lane. `members` must be sorted by id.
pub fn results(collective: Collective, members: &[Member], lane: usize) -> Vec<Scalar> {
    let scan = |op, members| scan(op, collective.ty, members);
    match collective.op {
        CollectiveOp::InclusiveScan(op) => scan(op, members).collect(),
        CollectiveOp::ExclusiveScan(op) => {
            let first = Scalar::defined(identity(op, collective.ty));
            [first].into_iter().chain(scan(op, &members[..members.len() - 1])).collect()
        }
        CollectiveOp::Reduce(op) => {
            let cluster = |member: &Member| member.id.checked_div(members[0].selector.value as u32);
            let mut results = Vec::with_capacity(members.len());
            for all in members.chunk_by(|a, b| cluster(a) == cluster(b)) {
                results.resize(results.len() + all.len(), scan(op, all).last().unwrap_or_default());
            }
            results
        }
        CollectiveOp::First => vec![members[0].given; members.len()],
        CollectiveOp::Shuffle => {
            let absent =
                Scalar { value: 0, bits: u64::MAX, origin: origin::MOVED | origin::NAMELESS };
            let fetch = |member: &Member| match members
                .binary_search_by_key(&member.selector.value, |it| it.id.into())
            {
                _ if member.selector.origin != 0 => Scalar::computed(0, &[member.selector]),
                Ok(index) => members[index].given,
                Err(_) => absent,
            };
            members.iter().map(fetch).collect()
        }
        CollectiveOp::Ballot => {
            let mut word = Scalar::default();
            for Member { id, given, .. } in members.iter().filter(|it| it.id as usize / 32 == lane)
            {
                word.value |= (given.value & 1) << (id % 32);
                word.bits |= u64::from(given.origin != 0) << (id % 32);
                word.origin = word.origin.max(given.origin & !origin::MOVED);
            }
            vec![word; members.len()]
        }
    }
}
