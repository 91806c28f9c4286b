//! The table of kernels and transfers.

use std::collections::BTreeMap;

use clscope_interposer::Work;
use clscope_results::render::table::{bytes, grouped, heading, nanoseconds, printable, table};

use super::Timeline;

#[derive(Default)]
struct Row {
    calls: u64,
    total: u64,
    least: Option<u64>,
    most: u64,
    bytes: Option<u64>,
}

/// The text of the summary, with a table for each device.
pub fn summary(timeline: &Timeline) -> String {
    let mut devices = BTreeMap::<&str, [BTreeMap<&str, Row>; 2]>::new();
    for process in &timeline.processes {
        for command in &process.commands {
            let Some([.., start, end]) = command.times else { continue };
            let tables = devices.entry(&process.queues[command.queue].device_name).or_default();
            let row = tables[usize::from(!command.is_kernel())].entry(&command.name).or_default();
            let time = end - start;
            (row.calls, row.total) = (row.calls + 1, row.total.saturating_add(time));
            (row.least, row.most) = (Some(row.least.unwrap_or(time).min(time)), row.most.max(time));
            if let Work::Transfer { bytes: Some(bytes), .. } = command.work {
                *row.bytes.get_or_insert(0) += bytes as u64;
            }
        }
    }
    let mut text = String::new();
    for (device, [kernels, transfers]) in devices {
        let mut rows = part(&["kernel", "calls", "total", "mean", "least", "most"], kernels);
        let columns = ["transfer", "calls", "total", "mean", "least", "most", "bytes", "bandwidth"];
        rows.extend(part(&columns, transfers));
        text += &format!("\non {}\n{}", printable(device), table(&rows, &[0]));
    }
    text
}

fn part(columns: &[&str], rows: BTreeMap<&str, Row>) -> Vec<Vec<String>> {
    if rows.is_empty() {
        return Vec::new();
    }
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|(_, row)| std::cmp::Reverse(row.total));
    let cells = |(name, row): (&str, Row)| {
        let total = row.total as f64;
        let times =
            [total, total / row.calls as f64, row.least.unwrap_or(0) as f64, row.most as f64];
        let mut cells = vec![printable(name), grouped(row.calls)];
        cells.extend(times.map(nanoseconds));
        if let Some(moved) = row.bytes.map(|moved| moved as f64) {
            cells.push(bytes(moved));
            cells.extend((row.total > 0).then(|| bytes(moved / total * 1e9) + "/s"));
        }
        cells
    };
    [Vec::new(), heading(columns)].into_iter().chain(rows.into_iter().map(cells)).collect()
}
