//! Builds the state that the page gets whenever anything changes.

use clscope_launcher::{Ending, signal_name};
use clscope_report::debug::Cause;
use clscope_results::render::expression_at;
use clscope_results::text_of;
use clscope_targets::Target;

use super::history::KnownFinding;
use super::protocol::{Finding, Site, State, Stop, StopCause};
use super::{Backend, breakpoints};
use crate::session::{Stopped, report_key};

impl Backend {
    pub(super) fn state(&self, version: u64) -> State {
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
        State {
            version,
            target,
            run: history.runs,
            is_alive: session.is_alive(),
            ending,
            stop: session.stopped.as_ref().map(|stopped| self.stop(stopped)),
            files: self.files.iter().cloned().collect(),
            breakpoints: session.breakpoints.iter().map(breakpoints::describe).collect(),
            findings: history.findings.iter().map(finding).collect(),
            launches: history.launches.len(),
            reached: history.reached,
            printed: self.output.printed,
        }
    }

    fn stop(&self, Stopped { stop, was_skipped_to, .. }: &Stopped) -> Stop {
        let cause = match &stop.cause {
            Cause::Pause if *was_skipped_to => StopCause::Entry,
            Cause::Finding(finding) => {
                let key = report_key(finding);
                StopCause::Finding(self.history.findings.iter().position(|it| it.key == key))
            }
            cause => StopCause::Other(cause.clone()),
        };
        Stop {
            epoch: self.epoch,
            cause,
            last_message: self.last_message.as_ref().map(|it| it.trim_matches(['[', ']']).into()),
            position: stop.position.clone(),
            frames: stop.frames.clone(),
            launch: self.current_launch(),
        }
    }
}

fn finding(KnownFinding { found, launch, .. }: &KnownFinding) -> Finding {
    let (finding, excerpts) = (found.entry.finding.clone(), &found.entry.excerpts);
    let site = |site: clscope_report::Site| Site {
        span: text_of(&site, excerpts).map(|text| {
            let span = expression_at(text, site.column);
            [span.start, span.end].map(|end| text[..end].encode_utf16().count())
        }),
        file: site.file,
        line: site.line,
        label: site.label,
        work_item: site.work_item,
    };
    Finding {
        kind: finding.kind.name(),
        severity: finding.severity,
        message: finding.message,
        sites: finding.sites.into_iter().map(site).collect(),
        notes: finding.notes,
        help: finding.help,
        launch: *launch,
    }
}
