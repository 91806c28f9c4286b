//! What a kernel's lines would cost on a GPU, as counts.

use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The counts of one or more launches of a kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub kernel: String,
    pub launches: u64,
    pub work_items: u64,
    pub sub_group_size: u32,
    /// The lines that have counts. Launches of the same code share one list.
    pub lines: Arc<[SourceLine]>,
    /// The counts of each entry of `lines`.
    pub counts: Vec<Counts>,
}

/// A line of a kernel. An empty file with line 0 stands for code that has no debug information.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
    /// The column of any code on the line, which helps to find the line in a string literal.
    pub column: u32,
}

macro_rules! counts {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// The counts of a line or a kernel. A *request* is one memory access, made by a whole
        /// sub-group.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        pub struct Counts {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl Counts {
            pub fn named(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
                [$((stringify!($name), self.$name)),*].into_iter()
            }
        }

        impl AddAssign<&Counts> for Counts {
            fn add_assign(&mut self, other: &Counts) {
                $(self.$name = self.$name.saturating_add(other.$name);)*
            }
        }
    };
}

counts! {
    /// Scalar arithmetic, once for each work-item.
    operations,
    /// The floating-point operations among `operations`. A fused multiply-add counts twice.
    float_operations,
    /// Operations, accesses and branches, once for each sub-group.
    instructions,
    global_loads,
    global_stores,
    global_requests,
    /// The 32-byte sectors that each request touches.
    global_sectors,
    /// The sectors that each request would touch if its bytes were contiguous.
    ideal_sectors,
    /// The stores among `global_requests`. The next two fields are the same for sectors.
    store_requests,
    store_sectors,
    ideal_store_sectors,
    constant_loads,
    image_accesses,
    local_loads,
    local_stores,
    local_requests,
    /// The passes over the banks that local requests need.
    local_passes,
    /// The passes beyond the fewest that the requested words need.
    bank_conflicts,
    /// Branches, once for each sub-group.
    branches,
    divergent_branches,
    /// Instructions during which work-items were masked off because they diverged on this line.
    idle_instructions,
    atomics,
    /// Atomics whose address is shared with another atomic of the same request.
    atomic_conflicts,
    /// Barriers, once for each work-group.
    barriers,
}

impl Profile {
    /// Adds more launches of the same code.
    pub fn absorb(&mut self, other: &Profile) {
        self.launches += other.launches;
        self.work_items += other.work_items;
        self.counts.iter_mut().zip(&other.counts).for_each(|(sum, more)| *sum += more);
    }
}
