//! The counts of a run, by kernel and by line of the user's files. These types are also the JSON.

mod callgrind;
mod html;
mod model;
mod roofline;
mod text;

use std::collections::BTreeMap;

use clscope_report::{Counts, Process, Profile, SourceLine};
use clscope_sources::Sources;
use serde::Serialize;

pub use callgrind::callgrind;
pub use html::{PAGE_START, html};
use model::Advice;
pub use roofline::Roof;
pub use text::text;

#[derive(Serialize)]
pub struct Report {
    version: u32,
    model: &'static str,
    /// The kernels, costliest first.
    kernels: Vec<Kernel>,
    advice: Vec<Advice>,
    /// The lines of each file that has counts.
    #[serde(skip)]
    files: BTreeMap<String, Vec<String>>,
}

#[derive(Default, Serialize)]
struct Kernel {
    name: String,
    launches: u64,
    work_items: u64,
    sub_group_size: u32,
    /// Part of the JSON format, and always false.
    approximate: bool,
    #[serde(flatten)]
    counts: Counts,
    cost: u64,
    /// The lines that have counts, in source order.
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    file: String,
    line: u32,
    #[serde(flatten)]
    counts: Counts,
    cost: u64,
}

/// Counts as the processes sent them, before their lines are found in the user's files.
#[derive(Default)]
pub struct RawProfiles(BTreeMap<(u32, String), Vec<(Process, Profile)>>);

impl RawProfiles {
    pub fn add(&mut self, process: &Process, profile: Profile) {
        let known = self.0.entry((process.id, profile.kernel.clone())).or_default();
        match known.iter_mut().find(|(_, known)| known.lines == profile.lines) {
            Some((_, known)) => known.absorb(&profile),
            None => known.push((process.clone(), profile)),
        }
    }

    pub fn locate(self, sources: &mut Sources) -> Report {
        let mut kernels = BTreeMap::<String, (Kernel, BTreeMap<(String, u32), Counts>)>::new();
        for (process, profile) in self.0.into_values().flatten() {
            let (kernel, lines) = kernels.entry(profile.kernel).or_default();
            kernel.launches += profile.launches;
            kernel.work_items += profile.work_items;
            kernel.sub_group_size = profile.sub_group_size;
            let counted =
                profile.lines.iter().zip(&profile.counts).filter(|it| *it.1 != Counts::default());
            for (SourceLine { file, line, column }, counts) in counted {
                let place = sources.locate(&process, file, *line, *column);
                *lines.entry((place.file, place.line)).or_default() += counts;
                kernel.counts += counts;
            }
        }
        let mut report = Report::default();
        for (name, (kernel, lines)) in kernels {
            for (file, _) in lines.keys().filter(|(_, line)| *line != 0) {
                let read = || (1..).map_while(|line| sources.line(file, line)).collect();
                report.files.entry(file.clone()).or_insert_with(read);
            }
            let line =
                |((file, line), counts)| Line { file, line, cost: model::cost(&counts), counts };
            let (cost, lines) =
                (model::cost(&kernel.counts), lines.into_iter().map(line).collect());
            report.kernels.push(Kernel { name, cost, lines, ..kernel });
        }
        report.kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.cost));
        report.advice = model::advice(&report.kernels);
        report
    }
}

impl Default for Report {
    fn default() -> Report {
        let (kernels, advice, files) = Default::default();
        Report { version: 1, model: model::STATEMENT, kernels, advice, files }
    }
}

impl Report {
    /// A note for each kernel of which more launches began than were counted.
    pub fn notes_on_missing_launches(&self, launches: &BTreeMap<String, u64>) -> Vec<String> {
        let note = |(name, &begun): (&String, &u64)| {
            let kernel = self.kernels.iter().find(|kernel| kernel.name == *name);
            let counted = kernel.map_or(0, |kernel| kernel.launches);
            (counted < begun).then(|| {
                format!(
                    "the profile has only {counted} of the {begun} launches of `{name}`: the others \
                     failed, or their process ended abruptly"
                )
            })
        };
        launches.iter().filter_map(note).collect()
    }

    fn source(&self, file: &str, line: u32) -> &str {
        let text = || self.files.get(file)?.get((line as usize).checked_sub(1)?);
        text().map_or("", String::as_str)
    }
}

fn place(file: &str, line: u32) -> String {
    if line == 0 { "(no line)".into() } else { format!("{file}:{line}") }
}

/// The heading of a column of counts, and its value.
type Column = (&'static str, fn(&Counts) -> u64);

const COLUMNS: [Column; 13] = [
    ("operations", |it| it.operations),
    ("loads", |it| it.global_loads),
    ("stores", |it| it.global_stores),
    ("sectors", |it| it.global_sectors),
    ("ideal", |it| it.ideal_sectors),
    ("constant", |it| it.constant_loads),
    ("image", |it| it.image_accesses),
    ("local", |it| it.local_loads + it.local_stores),
    ("conflicts", |it| it.bank_conflicts),
    ("divergent", |it| it.divergent_branches),
    ("atomics", |it| it.atomics),
    ("contended", |it| it.atomic_conflicts),
    ("barriers", |it| it.barriers),
];

/// The columns in which any of these kernels has a count.
fn used_columns(kernels: &[Kernel]) -> Vec<Column> {
    let is_used = |column: &Column| kernels.iter().any(|kernel| column.1(&kernel.counts) > 0);
    COLUMNS.into_iter().filter(is_used).collect()
}
