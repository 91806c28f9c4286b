//! The report as SARIF 2.1.0, which code-scanning services read.

use std::collections::HashMap;

use clscope_files::Format;
use clscope_report::{Kind, Site};
use clscope_sources::is_stand_in;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::report::{Entry, Report, text_of};

pub const FORMAT: Format = Format {
    noun: "a SARIF report",
    starts: &[r#"{"$schema":"https://json.schemastore.org/sarif-"#],
    extensions: &["sarif", "json"],
};

pub fn log(report: &Report) -> Value {
    // Bugs on identical lines share a fingerprint, so they are numbered from the top of the file.
    let mut entries: Vec<_> = report.findings.iter().collect();
    entries.sort_by_cached_key(|entry| entry.finding.identity());
    let mut seen = HashMap::new();
    let results = entries.into_iter().map(|entry| {
        let number = seen.entry(&entry.fingerprint).and_modify(|n| *n += 1).or_insert(1);
        result(entry, *number)
    });
    let rules =
        Kind::ALL.map(|kind| json!({"id": kind, "shortDescription": {"text": kind.rule()}}));
    let failures =
        report.failures.iter().map(|text| json!({"level": "error", "message": {"text": text}}));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "clscope", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{
                "executionSuccessful": report.failures.is_empty(),
                "toolExecutionNotifications": failures.collect::<Vec<_>>(),
            }],
            "columnKind": "unicodeCodePoints",
            "results": results.collect::<Vec<_>>(),
        }],
    })
}

fn result(entry: &Entry, number: u32) -> Value {
    let finding = &entry.finding;
    let lines = [&finding.message].into_iter().chain(&finding.notes).chain(&finding.help);
    let text = lines.cloned().collect::<Vec<_>>().join("\n");
    let mut locations =
        finding.sites.iter().enumerate().map(|(id, site)| location(entry, site, id));
    json!({
        "ruleId": finding.kind,
        "level": finding.severity,
        "message": message(&text),
        "locations": Vec::from_iter(locations.next()),
        "relatedLocations": locations.collect::<Vec<_>>(),
        "occurrenceCount": finding.count.max(1),
        "partialFingerprints": {"clscope/v1": format!("{}:{number}", entry.fingerprint)},
        "properties": {"kernels": entry.kernels, "ranks": entry.ranks},
    })
}

fn location(entry: &Entry, site: &Site, id: usize) -> Value {
    let mut location = json!({"id": id, "message": message(&site.label)});
    if let Some(frame) = site.stack.iter().find(|frame| !frame.library) {
        location["logicalLocations"] = json!([{"name": frame.function, "kind": "function"}]);
    }
    if site.line != 0 && !is_stand_in(&site.file) {
        let mut region = json!({"startLine": site.line});
        if let Some(text) = text_of(site, &entry.excerpts) {
            let before = &text[..text.floor_char_boundary(site.column.saturating_sub(1) as usize)];
            region["startColumn"] = json!(before.chars().count() + 1);
            region["snippet"] = json!({"text": text});
        }
        location["physicalLocation"] =
            json!({"artifactLocation": {"uri": uri(&site.file)}, "region": region});
    }
    location
}

/// A SARIF message. Brackets and braces are escaped, since they would make a link or a placeholder.
fn message(text: &str) -> Value {
    let text =
        text.replace('\\', "\\\\").replace("](", "\\](").replace('{', "{{").replace('}', "}}");
    json!({"text": text})
}

fn uri(path: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(path, RESERVED))
}
