//! The bytes that a launch touched, for finding races between commands.

use std::ops::Range;
use std::sync::Arc;

use clscope_analysis::Kernel;
use clscope_base::{Allocation, NdRange, WorkItem};
use clscope_ir::Loc;
use clscope_race::AccessKind;
use clscope_report::Site;

use crate::names::{Names, ObjectInfo};

pub struct Footprint {
    pub allocation: Arc<Allocation>,
    /// The accessed ranges, sorted by offset and without overlap.
    pub touches: Vec<AccessedRange>,
    kernel: Arc<Kernel>,
    range: NdRange,
    object: ObjectInfo,
    granule: u64,
    group_items: u64,
}

/// Consecutive bytes of an allocation that one source location accessed.
#[derive(Clone)]
pub struct AccessedRange {
    pub bytes: Range<u64>,
    pub writes: bool,
    pub atomic: bool,
    loc: Loc,
    /// The work-item that accessed the first granule, as a linear index over the whole launch.
    first: u64,
    /// The difference between the work-item indices of consecutive granules.
    step: u64,
    /// The number of leading granules whose work-items follow from `first` and `step`.
    regular: u64,
}

impl Footprint {
    pub fn new(
        allocation: Arc<Allocation>,
        kernel: Arc<Kernel>,
        range: NdRange,
        mut object: ObjectInfo,
        granule: u64,
    ) -> Footprint {
        // A footprint may be dropped under the command scheduler's lock. Dropping the host's
        // objects takes that lock too, so the footprint must not keep them alive.
        object.binding.region.iter_mut().for_each(|region| region.host_sites = None);
        let group_items = range.group_items();
        Footprint { allocation, touches: Vec::new(), kernel, range, object, granule, group_items }
    }

    /// Records an access to the granule `index`. Granules must be added in increasing order.
    #[inline]
    pub fn add(&mut self, index: u64, kind: AccessKind, loc: Loc, who: WorkItem) {
        let bytes = index * self.granule..((index + 1) * self.granule).min(self.allocation.bytes());
        let (writes, atomic) = (kind.writes(), kind.is_atomic());
        let is_copy = who.item == WorkItem::COPIER;
        let number = u64::from(who.group) * self.group_items + u64::from(who.item);
        match self.touches.last_mut() {
            Some(last)
                if (last.bytes.end, last.writes, last.atomic, last.loc)
                    == (bytes.start, writes, atomic, loc) =>
            {
                let position = (bytes.start - last.bytes.start) >> self.granule.trailing_zeros();
                if position == 1 {
                    last.step = number.wrapping_sub(last.first);
                }
                last.regular +=
                    u64::from(last.regular == position && last.number_at(position) == number);
                last.bytes.end = bytes.end;
            }
            _ => self.touches.push(AccessedRange {
                bytes,
                writes,
                atomic,
                loc,
                first: number,
                step: 0,
                regular: (!is_copy).into(),
            }),
        }
    }

    /// The source location that accessed the byte at `offset`, with the work-item if that is known.
    pub fn site(&self, touch: &AccessedRange, offset: u64) -> Site {
        let (position, items) = ((offset - touch.bytes.start) / self.granule, self.group_items);
        let number = (position < touch.regular).then(|| touch.number_at(position));
        let who = number.map(|number| WorkItem {
            group: (number / items) as u32,
            item: (number % items) as u16,
        });
        let verb = if touch.writes { "written" } else { "read" };
        let kernel = &self.kernel.source().display_name;
        match who {
            Some(who) => {
                self.names().site(touch.loc, who, &format!("{verb} in kernel `{kernel}` by"))
            }
            None => Site {
                label: format!("{verb} in kernel `{kernel}`"),
                ..self.names().place(touch.loc)
            },
        }
    }

    /// The kernel's name for the memory, such as `data`.
    pub fn name(&self) -> String {
        self.names().name(&self.object).unwrap_or_else(|| self.object.noun().into())
    }

    /// The kernel's name for the byte at `offset`, such as `data[3]`.
    pub fn element(&self, offset: u64) -> String {
        let start = self.object.binding.region.as_ref().map_or(0, |region| region.offset);
        let element = self.names().element(&self.object, offset.wrapping_sub(start), self.granule);
        element.unwrap_or_else(|| format!("byte {offset}"))
    }

    fn names(&self) -> Names<'_> {
        Names { kernel: &self.kernel, range: &self.range, callers: &[] }
    }
}

impl AccessedRange {
    /// A range that a copy, fill or map command accesses.
    pub fn by_host(bytes: Range<u64>, writes: bool) -> AccessedRange {
        AccessedRange {
            bytes,
            writes,
            atomic: false,
            loc: Loc::default(),
            first: 0,
            step: 0,
            regular: 0,
        }
    }

    fn number_at(&self, position: u64) -> u64 {
        self.first.wrapping_add(self.step.wrapping_mul(position))
    }
}
