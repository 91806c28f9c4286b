//! Uses of undefined values.

use clscope_ir::Space;
use clscope_passes::Root;
use clscope_report::{Finding, Site};

use super::{Case, Text, text};
use crate::Use;

/// Lines that one finding shows of an undefined object's uses.
const MOST_USES: usize = 4;

impl Case<'_> {
    pub(super) fn undefined(&self, how: Use) -> Text {
        let whole = self.whole(self.subject);
        let never_set = format!("a value of {whole} that was never set");
        let (source, help) = match self.subject.space {
            _ if self.subject.root == Some(Root::Null) => {
                let help = "look for a variable that is not set on every path, or a shuffle from \
                            a work-item that takes no part";
                ("an undefined value".into(), help.into())
            }
            Space::Private => (never_set, format!("give {whole} a value on every path to here")),
            Space::Local => {
                let help = "local memory starts undefined in every group: write it first, then \
                            pass a barrier";
                (never_set, help.into())
            }
            _ => {
                let cure = "fill it from the host, or in an earlier kernel";
                let help = format!("a new {} is undefined: {cure}", self.subject.noun());
                (format!("a part of {whole} that was never written"), help)
            }
        };
        let (message, lead) = match how {
            Use::Branch => (format!("a branch depends on {source}"), "tested by"),
            Use::Address => (format!("an address depends on {source}"), "used by"),
            Use::Divisor => (format!("a divisor depends on {source}"), "divided by"),
            Use::Printed => (format!("what `printf` shows depends on {source}"), "printed by"),
            Use::Store(to) => (
                format!("what is stored in {} depends on {source}", self.whole(&(self.others)(to))),
                "stored by",
            ),
        };
        Text { other_sites: self.declaration(), ..text(message, lead, help) }
    }

    /// Shows one more line that uses the same undefined object.
    pub fn add_use(&self, finding: &mut Finding) {
        let site = self.names.site(self.loc, self.who, "also used by");
        let is_shown = |shown: &Site| {
            shown.work_item.is_some() && (&shown.file, shown.line) == (&site.file, site.line)
        };
        if finding.sites.len() < MOST_USES && !finding.sites.iter().any(is_shown) {
            finding.sites.push(site);
        }
    }
}
