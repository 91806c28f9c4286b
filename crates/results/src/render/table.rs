//! Columns of figures, and their units.

/// Lines with the given columns aligned left and the others right.
pub fn table(rows: &[Vec<String>], left: &[usize]) -> String {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width = |column: usize| rows.iter().filter_map(|row| Some(length(row.get(column)?))).max();
    let widths: Vec<usize> = (0..columns).map(|column| width(column).unwrap_or(0)).collect();
    let line = |row: &Vec<String>| {
        let cell = |(column, (text, &width)): (usize, (&String, &usize))| {
            let padding = " ".repeat(width - length(text));
            if left.contains(&column) { format!("{text}{padding}") } else { padding + text }
        };
        let cells: Vec<_> = row.iter().zip(&widths).enumerate().map(cell).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

fn length(text: &str) -> usize {
    text.chars().count()
}

pub fn heading(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.into()).collect()
}

/// A number with separators, such as `1,048,576`.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// A number with its noun, such as `1 launch` or `2 launches`.
pub fn counted(number: u64, one: &str, many: &str) -> String {
    format!("{} {}", grouped(number), if number == 1 { one } else { many })
}

pub fn nanoseconds(time: f64) -> String {
    scaled(time, &["ns", "us", "ms", "s"])
}

pub fn bytes(size: f64) -> String {
    scaled(size, &["B", "kB", "MB", "GB", "TB"])
}

/// A value to four digits, in the right one of `units`, which grow by factors of a thousand.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.95 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    let decimals = if unit == 0 { 0 } else { 3 - (value.max(1.0).log10() as usize).min(3) };
    format!("{value:.decimals$} {}", units[unit])
}

/// Replaces control characters, so that a user's text cannot send commands to the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}
