//! Questions about many work-items or much memory at once, which a page draws.

use serde::{Deserialize, Serialize};

use crate::Frame;

/// A rectangle of work-items or elements, which are numbered row by row. Each of its cells stands
/// for a square of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub first: u64,
    /// From one row to the next.
    pub pitch: u64,
    pub width: u64,
    pub height: u64,
    /// The side of a cell's square.
    pub step: u64,
    /// Numbers from this one on are outside it.
    pub end: u64,
}

/// What is asked of each work-item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Property {
    /// An expression, at the chosen work-item's line and for the same time round.
    Value(String),
    /// An expression, as the kernel returns.
    FinalValue(String),
    /// That line, or else the one at which it left the chosen work-item's path.
    Line,
    /// Where it waits when the chosen work-item next waits.
    Barrier,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GridValue {
    /// The work-item never gets there.
    Absent,
    /// It, or one that runs before it, took too long to get there.
    Unknown,
    Undefined,
    Nan,
    Infinite,
    /// The expression can't be evaluated for it.
    Failed,
    /// A value, or an index into the survey's places.
    #[serde(untagged)]
    Number(f64),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkItemGrid {
    /// Row by row.
    pub cells: Vec<GridValue>,
    /// For a small window, each cell's value or error in full.
    pub texts: Vec<String>,
    pub places: Vec<Frame>,
    /// Of the first cell that failed.
    pub error: Option<String>,
}

/// Memory that holds elements of one type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Buffer {
    pub name: String,
    pub space: String,
    pub address: u64,
    pub bytes: u64,
    /// None where nothing tells.
    pub element: Option<Element>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Element {
    pub name: String,
    pub bytes: u64,
    /// The numbers that it is made of.
    pub fields: Vec<Field>,
    /// How many make a row, if the type says.
    pub per_row: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// Such as `.pos.x`, or empty.
    pub path: String,
    pub offset: u64,
    /// OpenCL C's name.
    pub scalar: String,
}

/// The same part of each element of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ElementSlice {
    /// Of the first.
    pub address: u64,
    pub stride: u64,
    pub bytes: u64,
    /// If they are made of floats, the size of one.
    pub float: Option<u64>,
}

/// Both are in Base64, row by row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemoryGrid {
    /// One part from each cell's square.
    pub data: String,
    /// For each cell, the flags of all the parts in its square.
    pub flags: String,
}

/// Something that a work-item did, which can be gone to while its launch lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    pub group: u32,
    pub item: u16,
    pub first_group: u32,
    pub tick: u64,
    /// The stop is to be just after it.
    pub is_store: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Access {
    pub address: u64,
    pub bytes: u64,
    pub is_atomic: bool,
    /// None for a group's asynchronous copy.
    pub global_id: Option<Vec<u64>>,
    pub place: Option<Frame>,
    /// What the memory held afterwards. None if that is undefined.
    pub value: Option<Vec<u8>>,
    /// It came before the stop.
    pub is_past: bool,
    pub bookmark: Bookmark,
}

/// Of a whole launch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// In order of time. Of very many, only some.
    pub accesses: Vec<Access>,
    pub reads: u64,
    pub writes: u64,
}

impl MemoryGrid {
    pub const UNDEFINED: u8 = 1;
    /// Since the launch began.
    pub const CHANGED: u8 = 2;
    pub const NAN: u8 = 4;
}

impl Window {
    const MOST_CELLS: u64 = 1 << 18;
    const MOST_NUMBERS: u64 = 1 << 53;

    pub fn columns(&self) -> u64 {
        self.width.div_ceil(self.step)
    }

    pub fn rows(&self) -> u64 {
        self.height.div_ceil(self.step)
    }

    /// The other methods rely on this.
    pub fn check(&self) -> Result<(), String> {
        let span = self.height.checked_mul(self.pitch).and_then(|it| it.checked_add(self.first));
        let is_sound = self.step > 0
            && (1..=self.pitch).contains(&self.width)
            && span.is_some_and(|span| span < Self::MOST_NUMBERS);
        if !is_sound {
            return Err("the window is no rectangle".into());
        } else if self.columns() * self.rows() > Self::MOST_CELLS {
            return Err(format!("a window may have at most {} cells", Self::MOST_CELLS));
        }
        Ok(())
    }

    /// The number that stands for each cell. Bugs gather at edges, so the last row and column are
    /// among them.
    pub fn samples(self) -> impl Iterator<Item = Option<u64>> {
        let along = move |length: u64| {
            let cells = length.div_ceil(self.step);
            (0..cells).map(move |it| if it + 1 == cells { length - 1 } else { it * self.step })
        };
        let row = move |y| along(self.width).map(move |x| self.first + y * self.pitch + x);
        along(self.height).flat_map(row).map(move |number| Some(number).filter(|&it| it < self.end))
    }
}
