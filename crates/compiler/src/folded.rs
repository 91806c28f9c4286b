//! Puts back the bugs that clang folds away even when it doesn't optimise.
//!
//! `1 / 0` becomes `poison`, and `t[0][9]` on a local array of 8 columns becomes `t[1][1]`.
//! clang warns of both, so its log tells where the reader needs a marker.

use std::collections::HashMap;
use std::fmt::Write;

use regex::Regex;

const DECLARATIONS: &str = "declare spir_func void @clscope.division_by_zero()\n\
                            declare spir_func void @clscope.folded_index(i64, i64)\n";

pub fn mark(module: String, log: &str) -> String {
    let divides_by_zero = log.contains("-Wdivision-by-zero");
    if !divides_by_zero && !log.contains("-Warray-bounds") {
        return module;
    }
    let pattern = |text| Regex::new(text).expect("the pattern is valid");
    let warning = pattern(r":(\d+):\d+: warning: array index (\d+) is past the end[^\d\n]*(.*)");
    let mut indices: HashMap<&str, Vec<(&str, &str)>> = HashMap::new();
    for (_, [line, index, array]) in warning.captures_iter(log).map(|found| found.extract()) {
        if let Some(count) = element_count(array) {
            indices.entry(line).or_default().push((index, count));
        }
    }
    let locations = pattern(r"(?m)^(!\d+) = (?:distinct )?!DILocation\(line: (\d+)");
    let lines: HashMap<&str, &str> =
        locations.captures_iter(&module).map(|at| at.extract().1.into()).collect();
    let poison = pattern(r"(\bi\d+ |, )poison\b");

    let mut result = String::with_capacity(module.len());
    for inst in module.lines() {
        let place = inst.rsplit_once(", !dbg ").filter(|_| inst.starts_with("  "));
        let Some(place) = place.and_then(|(_, rest)| rest.split(',').next()) else {
            let _ = writeln!(result, "{inst}");
            continue;
        };
        let mut call = |marker: &str| {
            let _ = writeln!(result, "  call spir_func void @clscope.{marker}, !dbg {place}");
        };
        let is_access = inst.starts_with("  store ") || inst.contains(" = load ");
        if is_access && inst.contains("getelementptr inbounds (") {
            for (index, count) in lines.get(place).and_then(|at| indices.get(at)).unwrap_or(&vec![])
            {
                call(&format!("folded_index(i64 {index}, i64 {count})"));
            }
        }
        // A choice may never take its poison, and a vector's is a lane that is yet to be set.
        let is_exempt = [" phi ", " select ", "<"].iter().any(|word| inst.contains(word));
        if divides_by_zero && !is_exempt && poison.is_match(inst) {
            call("division_by_zero()");
            let _ = writeln!(result, "{}", poison.replace_all(inst, "${1}0"));
        } else {
            let _ = writeln!(result, "{inst}");
        }
    }
    result + DECLARATIONS
}

/// The count in the rest of a warning: `8 elements)`, or the first bound of `8]')`.
fn element_count(rest: &str) -> Option<&str> {
    let rest = rest.split_once("[-W").map_or(rest, |(text, _)| text);
    let rest = match rest.split_once('[') {
        Some((before, bounds)) if !before.contains(']') => bounds,
        _ => rest,
    };
    rest.split(|c: char| !c.is_ascii_digit()).next().filter(|digits| !digits.is_empty())
}
