//! What all findings about the host have in common.

use clscope_report::{Event, Finding, Kind, Severity, Site, client};

pub fn finding(kind: Kind, message: String, sites: Vec<Site>, help: &str) -> Finding {
    Finding {
        kind,
        severity: Severity::Error,
        kernel: None,
        count: 1,
        message,
        object: None,
        sites,
        notes: Vec::new(),
        help: Some(help.to_owned()),
        lockstep: None,
    }
}

pub fn report(finding: Finding) {
    client::send(Event::Finding(finding));
}

pub fn verb(writes: bool) -> &'static str {
    if writes { "writes" } else { "reads" }
}

pub fn participle(writes: bool) -> &'static str {
    if writes { "written" } else { "read" }
}
