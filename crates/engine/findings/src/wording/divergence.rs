//! Barriers and collectives that not all work-items reach alike.

use super::{Case, Text, text};
use crate::{Divergence, Elsewhere, Rendezvous};

impl Case<'_> {
    pub(super) fn divergence(
        &self,
        Divergence { rendezvous, of_group, arrived, expected, other, elsewhere }: Divergence,
    ) -> Text {
        let what = match rendezvous {
            Rendezvous::Barrier => "barrier",
            Rendezvous::Collective => "collective function",
            Rendezvous::AsyncCopy => "asynchronous copy",
            Rendezvous::AsyncWait => "wait",
        };
        let (group, other_name) =
            (if of_group { "group" } else { "sub-group" }, self.names.work_item(other));
        let some =
            format!("only {arrived} of the {expected} work-items of a {group} reach this {what}");
        let (message, note) = match elsewhere {
            Elsewhere::Finished => {
                (some, Some(format!("{other_name} has returned without reaching it")))
            }
            Elsewhere::At(_) => (some, None),
            Elsewhere::Iteration => (
                format!(
                    "the work-items of a {group} reach this {what} in different iterations of a loop"
                ),
                Some(format!("{other_name} is in another iteration")),
            ),
            Elsewhere::Arguments => (
                format!("the work-items of a {group} pass different arguments to this {what}"),
                Some(format!("{other_name} passes others")),
            ),
        };
        let other_sites = match elsewhere {
            Elsewhere::At(loc) => vec![self.names.site(loc, other, "reached instead by")],
            _ => Vec::new(),
        };
        let help = format!(
            "the whole {group} must make the same call together: move it out of any \
             condition that differs between work-items"
        );
        Text { other_sites, note, ..text(message, "reached by", help) }
    }
}
