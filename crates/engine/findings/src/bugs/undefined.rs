//! Uses of undefined values.

use clscope_base::ObjectId;
use clscope_ir::Space;
use clscope_passes::Root;
use clscope_report::Kind;

use crate::bug::{Bug, Grouping, Occurrence, Wording, wording};

/// A use of an undefined value. The finding's object is the origin of the undefined bits.
pub struct Undefined(pub Use);

#[derive(Clone, Copy)]
pub enum Use {
    Branch,
    Address,
    Divisor,
    Store(ObjectId),
    Printed,
}

impl Bug for Undefined {
    fn kind(&self) -> Kind {
        Kind::Uninitialized
    }

    fn grouping(&self) -> Grouping {
        Grouping::Object
    }

    fn describe(&self, occurrence: &Occurrence) -> Wording {
        let whole = occurrence.object_name(occurrence.object);
        let never_set = format!("a value of {whole} that was never set");
        let (source, help) = match occurrence.object.space {
            _ if occurrence.object.root == Some(Root::Null) => {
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
                let help = format!("a new {} is undefined: {cure}", occurrence.object.noun());
                (format!("a part of {whole} that was never written"), help)
            }
        };
        let (message, lead) = match self.0 {
            Use::Branch => (format!("a branch depends on {source}"), "tested by"),
            Use::Address => (format!("an address depends on {source}"), "used by"),
            Use::Divisor => (format!("a divisor depends on {source}"), "divided by"),
            Use::Printed => (format!("what `printf` shows depends on {source}"), "printed by"),
            Use::Store(to) => (
                format!(
                    "what is stored in {} depends on {source}",
                    occurrence.object_name(&(occurrence.others)(to))
                ),
                "stored by",
            ),
        };
        Wording { other_sites: occurrence.declaration(), ..wording(message, lead, help) }
    }
}
