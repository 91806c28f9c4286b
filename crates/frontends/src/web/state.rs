//! What the page is told whenever anything changes. `web/src/protocol.ts` has the same types.

use clscope_launcher::{Ending, signal_name};
use clscope_report::Site;
use clscope_report::debug::Cause;
use clscope_results::render::expression_at;
use clscope_results::text_of;
use clscope_targets::Target;
use serde_json::{Value, json};

use super::history::KnownFinding;
use super::{Backend, breakpoints};
use crate::session::{Stopped, report_key};

impl Backend {
    pub(super) fn state(&self) -> Value {
        let Backend { session, history, .. } = self;
        let ending = self.ending.map(|ending| match ending {
            Ending::Killed(signal) => format!("was killed by {}", signal_name(signal)),
            _ => format!("exited with status {}", ending.status()),
        });
        let target = match &self.program.target {
            Target::LaunchFile { path, .. } | Target::Capture { folder: path, .. } => {
                path.display().to_string()
            }
            program => program.words().join(" "),
        };
        json!({
            "target": target,
            "run": history.runs,
            "is_alive": session.is_alive(),
            "ending": ending,
            "stop": session.stopped.as_ref().map(|stopped| self.stop(stopped)),
            "files": self.files,
            "breakpoints": session.breakpoints.iter().map(breakpoints::describe).collect::<Value>(),
            "findings": history.findings.iter().map(finding).collect::<Value>(),
            "launches": history.launches.len(),
            "reached": history.reached,
            "printed": history.printed,
        })
    }

    fn stop(&self, Stopped { stop, was_skipped_to, .. }: &Stopped) -> Value {
        let cause = match &stop.cause {
            Cause::Pause if *was_skipped_to => json!("Entry"),
            Cause::Finding(finding) => {
                let key = report_key(finding);
                json!({"Finding": self.history.findings.iter().position(|it| it.key == key)})
            }
            cause => json!(cause),
        };
        json!({
            "epoch": self.epoch,
            "cause": cause,
            "last_message": self.last_message.as_ref().map(|text| text.trim_matches(['[', ']'])),
            "position": stop.position,
            "frames": stop.frames,
            "launch": self.current_launch(),
        })
    }
}

fn finding(KnownFinding { found, launch, .. }: &KnownFinding) -> Value {
    let (finding, excerpts) = (&found.entry.finding, &found.entry.excerpts);
    let site = |site: &Site| {
        // The browser counts in UTF-16.
        let span = text_of(site, excerpts).map(|text| {
            let span = expression_at(text, site.column);
            [span.start, span.end].map(|end| text[..end].encode_utf16().count())
        });
        let Site { file, line, label, work_item, .. } = site;
        json!({"file": file, "line": line, "label": label, "work_item": work_item, "span": span})
    };
    json!({
        "kind": finding.kind,
        "severity": finding.severity,
        "message": finding.message,
        "sites": finding.sites.iter().map(site).collect::<Value>(),
        "notes": finding.notes,
        "help": finding.help,
        "launch": launch,
    })
}
