//! What a kernel's lines would cost on a GPU, as counts.

use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Some launches of one kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub kernel: String,
    pub launches: u64,
    pub work_items: u64,
    pub sub_group_size: u32,
    /// A sub-group ran too long between two barriers to be counted as one, so it counts as several.
    pub is_approximate: bool,
    /// Launches of the same code share this list.
    pub lines: Arc<[SourceLine]>,
    /// One for each line.
    pub counts: Vec<Counts>,
}

/// Line 0 of no file stands for code that has no debug information.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
    /// Of some code on the line.
    pub column: u32,
}

macro_rules! counts {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// A *request* is one access as a sub-group makes it.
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
    /// The floating-point part of it, where a fused multiply-add counts twice.
    float_operations,
    /// Operations, accesses and branches, once for each sub-group.
    instructions,
    global_loads,
    global_stores,
    global_requests,
    /// The 32-byte sectors that each request touches.
    global_sectors,
    /// The sectors that each request's bytes would fill.
    ideal_sectors,
    /// The part of those three that stores make up.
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
    /// Those beyond the passes that their words would fill.
    bank_conflicts,
    /// Once for each sub-group.
    branches,
    divergent_branches,
    /// Instructions that work-items sat out because they had parted from the others here.
    idle_instructions,
    atomics,
    /// Atomics on an address that another of the same request has too.
    atomic_conflicts,
    /// Once for each work-group.
    barriers,
}

impl Profile {
    /// Adds more launches of the same code.
    pub fn absorb(&mut self, other: &Profile) {
        self.launches += other.launches;
        self.work_items += other.work_items;
        self.is_approximate |= other.is_approximate;
        self.counts.iter_mut().zip(&other.counts).for_each(|(sum, more)| *sum += more);
    }
}
