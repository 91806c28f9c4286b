//! Weighs the counts against each other, to rank lines and to say what each one wastes.

use clscope_report::Counts;
use clscope_results::render::table::grouped;
use serde::Serialize;

use super::Kernel;

pub const STATEMENT: &str = "These are counts under a model, not times: the code as written, \
    sub-groups in lockstep, 32-byte sectors with no cache, and 32 banks of 4 bytes. Cost is 1 for \
    a sub-group's instruction, 8 for a sector, 4 for a pass over the banks, and 4 for an atomic \
    that waits for another.";

/// The costs, in instructions. A multiprocessor of a present-day GPU issues four instructions a
/// cycle. In that time it makes one pass over the banks, and receives about half a sector.
const SECTOR: u64 = 8;
const PASS: u64 = 4;
const CONTENDED_ATOMIC: u64 = 4;

const MAX_ADVICE: usize = 5;
/// Advice must save at least this share of the whole run's cost.
const MIN_SHARE: f64 = 0.01;

#[derive(Serialize)]
pub struct Advice {
    pub kernel: String,
    pub file: String,
    pub line: u32,
    pub kind: &'static str,
    /// The share of the kernel's cost that following the advice would save.
    pub share: f64,
    pub why: String,
    pub help: &'static str,
}

pub fn cost(counts: &Counts) -> u64 {
    counts.instructions
        + SECTOR * counts.global_sectors
        + PASS * counts.local_passes
        + CONTENDED_ATOMIC * counts.atomic_conflicts
}

pub fn advice(kernels: &[Kernel]) -> Vec<Advice> {
    let least = MIN_SHARE * kernels.iter().map(|kernel| kernel.cost as f64).sum::<f64>();
    let mut all = Vec::new();
    for kernel in kernels {
        for line in &kernel.lines {
            let wastes = wastes(&line.counts, kernel.sub_group_size.into()).into_iter();
            all.extend(wastes.filter(|waste| waste.0 as f64 > least).map(
                |(saved, kind, why, help)| {
                    let (file, share) = (line.file.clone(), saved as f64 / kernel.cost as f64);
                    (
                        saved,
                        Advice {
                            kernel: kernel.name.clone(),
                            file,
                            line: line.line,
                            kind,
                            share,
                            why,
                            help,
                        },
                    )
                },
            ));
        }
    }
    all.sort_by_key(|(saved, _)| std::cmp::Reverse(*saved));
    all.into_iter().take(MAX_ADVICE).map(|(_, advice)| advice).collect()
}

/// Each kind of waste on a line: the cost that could be saved, its name, the evidence, and the
/// usual fix.
fn wastes(counts: &Counts, sub_group_size: u64) -> [(u64, &'static str, String, &'static str); 4] {
    let each = |count: u64, requests: u64| {
        let mean = format!("{:.1}", count as f64 / requests.max(1) as f64);
        mean.trim_end_matches(".0").to_owned()
    };
    let Counts { global_sectors, ideal_sectors, global_requests, .. } = *counts;
    let stores = [counts.store_requests, counts.store_sectors, counts.ideal_store_sectors];
    let loads =
        [global_requests - stores[0], global_sectors - stores[1], ideal_sectors - stores[2]];
    let sides = [("load", loads), ("store", stores)].into_iter();
    let scattered =
        sides.filter(|(_, it)| it[1] > it[2]).map(|(what, [requests, sectors, ideal])| {
            format!(
                "{} sectors a {what}, where {} would do",
                each(sectors, requests),
                each(ideal, requests)
            )
        });
    let Counts { local_passes, bank_conflicts, local_requests, .. } = *counts;
    [
        (
            SECTOR * (global_sectors - ideal_sectors),
            "uncoalesced",
            format!("a sub-group touches {}", scattered.collect::<Vec<_>>().join(", and ")),
            "let neighbouring work-items use neighbouring, aligned elements, if need be through \
             local memory",
        ),
        (
            PASS * bank_conflicts,
            "bank-conflict",
            format!(
                "a sub-group needs {} passes over the banks an access, where {} would do",
                each(local_passes, local_requests),
                each(local_passes - bank_conflicts, local_requests)
            ),
            "pad each row of the local array by one element, or index it by consecutive work-items",
        ),
        (
            counts.idle_instructions / sub_group_size.max(1),
            "divergence",
            format!(
                "a sub-group splits here {} of {} times, and part of it then idles",
                grouped(counts.divergent_branches),
                grouped(counts.branches)
            ),
            "give the work-items of a sub-group the same path and similar amounts of work",
        ),
        (
            CONTENDED_ATOMIC * counts.atomic_conflicts,
            "atomic-contention",
            format!(
                "{} of {} atomics wait for another of their sub-group at the same address",
                grouped(counts.atomic_conflicts),
                grouped(counts.atomics)
            ),
            "combine values within the sub-group or work-group first, or spread them over more \
             counters",
        ),
    ]
}
