//! The ordering rules of the OpenCL memory model, each stated once.
//!
//! The shadows, the static proofs, the launch plan and the verifier all ask these functions.
//! Scopes and semantics arrive as SPIR-V's numbers.

use std::ops::{Index, IndexMut};

use spirv::MemorySemantics as Bits;

/// The memories that work-items share. A barrier or a fence orders each of them separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Global,
    Local,
    Image,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct PerMemory<T>([T; 3]);

/// A set of work-items that contains the current one. Wider scopes compare as less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scope {
    Device,
    Group,
    SubGroup,
    Item,
}

/// The memories that a barrier, fence or atomic names, and whether it acquires or releases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Semantics(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Barrier {
    /// The work-items that wait for each other at the barrier: a group or a sub-group.
    pub execution: Scope,
    /// The memory scope: the work-items to which the barrier makes accesses visible.
    pub visibility: Scope,
    pub semantics: Semantics,
}

impl Memory {
    pub const ALL: [Memory; 3] = [Memory::Global, Memory::Local, Memory::Image];

    /// Whether work-items of different groups can access the same bytes of this memory.
    pub fn spans_groups(self) -> bool {
        match self {
            Memory::Global | Memory::Image => true,
            Memory::Local => false,
        }
    }

    /// The bit that names this memory in SPIR-V's memory semantics.
    pub fn flag(self) -> u32 {
        match self {
            Memory::Global => Bits::CROSS_WORKGROUP_MEMORY.bits(),
            Memory::Local => Bits::WORKGROUP_MEMORY.bits(),
            Memory::Image => Bits::IMAGE_MEMORY.bits(),
        }
    }
}

impl Scope {
    pub const ALL: [Scope; 4] = [Scope::Device, Scope::Group, Scope::SubGroup, Scope::Item];

    #[inline]
    pub fn from_spirv(number: u64) -> Scope {
        match spirv::Scope::from_u32(number as u32) {
            Some(spirv::Scope::CrossDevice | spirv::Scope::Device) => Scope::Device,
            Some(spirv::Scope::Workgroup) => Scope::Group,
            Some(spirv::Scope::Subgroup) => Scope::SubGroup,
            _ => Scope::Item,
        }
    }

    /// The work-items that meet at a barrier or collective with this execution scope.
    #[inline]
    pub fn of_execution(number: u64) -> Scope {
        Scope::from_spirv(number).clamp(Scope::Group, Scope::SubGroup)
    }

    /// The effective scope of an atomic on this memory. A scope that contains every work-item that
    /// can access the memory is equivalent to the device scope.
    pub fn within(self, memory: Memory) -> Scope {
        if self == Scope::Group && !memory.spans_groups() { Scope::Device } else { self }
    }

    /// Whether two atomics have inclusive scope, and so do not race: the scope of each contains
    /// both work-items. `common` is the narrowest scope that contains both.
    pub fn is_inclusive(self, other: Scope, common: Scope) -> bool {
        self.max(other) <= common
    }
}

impl Semantics {
    pub const NONE: Semantics = Semantics(0);
    /// Names every memory, and both acquires and releases.
    pub const ALL: Semantics = Semantics(u32::MAX);

    pub fn names(self, memory: Memory) -> bool {
        self.0 & memory.flag() != 0
    }

    /// The memories that a fence orders.
    pub fn fenced(self) -> PerMemory<bool> {
        PerMemory::from_fn(|memory| self.names(memory))
    }

    /// The memories that an atomic's release or acquire orders. A C11 atomic names none, and
    /// orders buffers and local memory. Images always need a fence of their own.
    pub fn ordered_by_atomic(self) -> PerMemory<bool> {
        let names_none = !self.names(Memory::Global) && !self.names(Memory::Local);
        PerMemory::from_fn(|memory| self.names(memory) || names_none && memory != Memory::Image)
    }

    pub fn acquires(self) -> bool {
        self.0 & (Bits::ACQUIRE | Bits::ACQUIRE_RELEASE | Bits::SEQUENTIALLY_CONSISTENT).bits() != 0
    }

    pub fn releases(self) -> bool {
        self.0 & (Bits::RELEASE | Bits::ACQUIRE_RELEASE | Bits::SEQUENTIALLY_CONSISTENT).bits() != 0
    }
}

impl Barrier {
    /// Decodes the three operands of `OpControlBarrier`.
    #[inline]
    pub fn from_spirv([execution, visibility, semantics]: [u64; 3]) -> Barrier {
        Barrier {
            execution: Scope::of_execution(execution),
            visibility: Scope::from_spirv(visibility),
            semantics: Semantics(semantics as u32),
        }
    }

    /// A barrier that orders every memory among the work-items that wait at it, as SYCL's group
    /// functions do.
    pub fn full(execution: Scope) -> Barrier {
        Barrier { execution, visibility: execution, semantics: Semantics::ALL }
    }

    /// The scope within which accesses to this memory before the barrier are ordered before those
    /// after it. [`Scope::Item`] means that it orders nothing.
    ///
    /// The memory must be named, and the work-items must both meet and see each other's accesses.
    /// For local memory the specification ignores the memory scope.
    #[inline]
    pub fn orders(self, memory: Memory) -> Scope {
        match memory {
            _ if !self.semantics.names(memory) => Scope::Item,
            Memory::Local => self.execution,
            Memory::Global | Memory::Image => self.execution.max(self.visibility),
        }
    }

    /// The barrier's memory scope, if it is wider than the execution scope. Such a barrier is also
    /// a fence, which can synchronise with other work-items through an atomic.
    #[inline]
    pub fn fence_scope(self) -> Option<Scope> {
        (self.visibility < self.execution).then_some(self.visibility)
    }
}

impl<T> PerMemory<T> {
    pub fn from_fn(make: impl FnMut(Memory) -> T) -> PerMemory<T> {
        PerMemory(Memory::ALL.map(make))
    }
}

impl<T> Index<Memory> for PerMemory<T> {
    type Output = T;
    fn index(&self, memory: Memory) -> &T {
        &self.0[memory as usize]
    }
}

impl<T> IndexMut<Memory> for PerMemory<T> {
    fn index_mut(&mut self, memory: Memory) -> &mut T {
        &mut self.0[memory as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::Scope::{Device, Group, Item, SubGroup};
    use super::*;

    #[test]
    fn a_barrier_orders_the_memories_that_it_names_within_both_of_its_scopes() {
        let [global, local, image] = Memory::ALL.map(Memory::flag);
        let all = global | local | image;
        // Execution scope, memory scope, flags, and what is ordered in each of `Memory::ALL`.
        let table = [
            (Group, Group, 0, [Item, Item, Item]),
            (Group, Group, global, [Group, Item, Item]),
            (Group, Group, local, [Item, Group, Item]),
            (Group, Group, image, [Item, Item, Group]),
            (Group, Device, all, [Group, Group, Group]),
            (Group, SubGroup, all, [SubGroup, Group, SubGroup]),
            (Group, Item, all, [Item, Group, Item]),
            (SubGroup, Device, all, [SubGroup, SubGroup, SubGroup]),
            (SubGroup, Group, global, [SubGroup, Item, Item]),
            (SubGroup, Item, all, [Item, SubGroup, Item]),
        ];
        for (execution, visibility, flags, expected) in table {
            let barrier = Barrier { execution, visibility, semantics: Semantics(flags) };
            assert_eq!(Memory::ALL.map(|memory| barrier.orders(memory)), expected, "{barrier:?}");
        }
    }

    #[test]
    fn a_barrier_is_a_fence_only_if_it_is_visible_beyond_its_work_items() {
        let fence = |execution, visibility| {
            Barrier { execution, visibility, semantics: Semantics::ALL }.fence_scope()
        };
        assert_eq!(fence(Group, Device), Some(Device));
        assert_eq!(fence(SubGroup, Group), Some(Group));
        assert_eq!(fence(Group, Group), None);
        assert_eq!(fence(Group, SubGroup), None);
    }
}
