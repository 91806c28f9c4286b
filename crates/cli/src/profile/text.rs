//! The profile as the terminal shows it.

use std::cmp::Reverse;

use clscope_report::Counts;
use clscope_results::render::table::{counted, grouped, printable, table};

use super::{Column, Kernel, Line, Report, model, place, used_columns};

const MAX_KERNELS: usize = 10;
const MAX_LINES: usize = 10;
const WIDTH: usize = 100;

pub fn text(report: &Report) -> String {
    if report.kernels.is_empty() {
        return String::new();
    }
    let mut text: String = report.kernels.iter().take(MAX_KERNELS).map(kernel).collect();
    if report.kernels.len() > MAX_KERNELS {
        let more = report.kernels.len() - MAX_KERNELS;
        text +=
            &format!("\n{more} cheaper kernels are not shown; `--html` and `--json` have them\n");
    }
    if report.kernels.iter().any(|kernel| kernel.lines.iter().all(|line| line.line == 0)) {
        text += "\nSome kernels have no lines: build SYCL with -g.\n";
    }
    text += &format!("\n{}\n\n", textwrap::fill(model::STATEMENT, WIDTH));
    if report.advice.is_empty() {
        return text + "No line wastes much by this model.\n";
    }
    text += "Most worth changing:\n";
    for (advice, rank) in report.advice.iter().zip(1..) {
        let (place, source) =
            (place(&advice.file, advice.line), report.source(&advice.file, advice.line));
        let (kernel, share) = (&advice.kernel, 100.0 * advice.share);
        let title =
            format!("{rank}. {place}: {}, {share:.0}% of the cost of `{kernel}`", advice.kind);
        let details =
            [source.trim(), &advice.why, &format!("help: {}", advice.help)].map(printable);
        text += &format!("\n{}\n", printable(&title));
        text.extend(details.iter().filter(|it| !it.is_empty()).map(|it| format!("   {it}\n")));
    }
    text
}

fn kernel(kernel: &Kernel) -> String {
    let columns = used_columns(std::slice::from_ref(kernel));
    let row = |name: String, counts: &Counts, cost: u64| {
        let cell = |column: &Column| {
            Some(column.1(counts)).filter(|&it| it > 0).map_or("-".into(), grouped)
        };
        let share = format!("{:.0}%", 100.0 * cost as f64 / kernel.cost.max(1) as f64);
        [printable(&name), share].into_iter().chain(columns.iter().map(cell)).collect()
    };
    let mut lines: Vec<&Line> = kernel.lines.iter().collect();
    lines.sort_by_key(|line| Reverse(line.cost));
    let hidden = lines.drain(MAX_LINES.min(lines.len())..).len() as u64;
    lines.sort_by_key(|line| (&line.file, line.line));

    let names = ["line", "cost"].into_iter().chain(columns.iter().map(|column| column.0));
    let mut rows: Vec<Vec<String>> = vec![names.map(String::from).collect()];
    rows.extend(lines.iter().map(|it| row(place(&it.file, it.line), &it.counts, it.cost)));
    rows.extend((hidden > 0).then(|| vec![format!("({} more)", grouped(hidden))]));
    rows.push(row("all".into(), &kernel.counts, kernel.cost));
    format!(
        "\nkernel `{}`: {}, {} in sub-groups of {}, cost {}\n{}",
        printable(&kernel.name),
        counted(kernel.launches, "launch", "launches"),
        counted(kernel.work_items, "work-item", "work-items"),
        kernel.sub_group_size,
        grouped(kernel.cost),
        table(&rows, &[0]),
    )
}
