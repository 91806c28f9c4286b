//! Maps work-item ids to the variables of affine expressions.
//!
//! An id can be split into mixed-radix digits, so that its quotients, remainders and bit fields are
//! affine too.

use clscope_base::NdRange;

use super::expression::{Affine, GLOBAL, GROUP, LOCAL, LOOPS, Maxima};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Id {
    Local,
    Group,
    /// The global id minus the launch's global offset.
    Global,
}

/// One digit of an id: a variable from 0 to `last`, which contributes `weight` times its value.
#[derive(Clone, Copy)]
struct Digit {
    id: Id,
    axis: usize,
    weight: i64,
    last: i64,
}

/// The digit that each id variable stands for. The variables together identify a work-item.
#[derive(Clone, Copy)]
pub(super) struct IdVariables {
    vars: [Option<Digit>; LOOPS],
    /// The variables are the unsplit local and group ids, so the variables for global ids are
    /// unused.
    pub are_unsplit: bool,
}

/// A request to split a variable into its remainder and its quotient by `radix`.
#[derive(Clone, Copy)]
pub(super) struct Split {
    pub var: usize,
    pub radix: i64,
}

impl IdVariables {
    pub fn local_and_group(range: &NdRange) -> IdVariables {
        let mut ids = IdVariables { vars: [None; LOOPS], are_unsplit: true };
        ids.add(LOCAL, Id::Local, range.local);
        ids.add(GROUP, Id::Group, range.group_counts());
        ids
    }

    /// Uses the global ids as variables, for kernels that divide an id by a number unrelated to the
    /// group size.
    pub fn global(range: &NdRange) -> IdVariables {
        let mut ids = IdVariables { vars: [None; LOOPS], are_unsplit: false };
        ids.add(GLOBAL, Id::Global, range.global);
        ids
    }

    fn add(&mut self, first: usize, id: Id, sizes: [u64; 3]) {
        for axis in (0..3).filter(|&axis| sizes[axis] > 1) {
            self.vars[first + axis] =
                Some(Digit { id, axis, weight: 1, last: sizes[axis] as i64 - 1 });
        }
    }

    /// Applies a split. None if no variable is free for the new digit.
    pub fn after(mut self, Split { var, radix }: Split) -> Option<IdVariables> {
        let (whole, free) = (self.vars[var]?, self.vars.iter().position(Option::is_none)?);
        self.vars[var] = Some(Digit { last: radix - 1, ..whole });
        self.vars[free] =
            Some(Digit { weight: whole.weight * radix, last: whole.last / radix, ..whole });
        Some(IdVariables { are_unsplit: false, ..self })
    }

    pub fn maxima(&self) -> Maxima {
        std::array::from_fn(|var| self.digit(var).map_or(0, |digit| digit.last))
    }

    fn digit(&self, var: usize) -> Option<Digit> {
        *self.vars.get(var)?
    }

    pub fn is_part_of(&self, id: Id, var: usize) -> bool {
        self.digit(var).is_some_and(|digit| digit.id == id)
    }

    /// The weighted sum of an id's digits along one axis.
    pub fn sum(&self, id: Id, axis: u8) -> Affine {
        let weight = |var| {
            let digit = self.digit(var).filter(|it| (it.id, it.axis) == (id, axis.into()));
            digit.map_or(0, |digit| digit.weight)
        };
        Affine { constant: 0, coefficients: std::array::from_fn(weight) }
    }

    /// The expression of a local or group id. None if the variables are global ids.
    pub fn id(&self, id: Id, axis: u8) -> Option<Affine> {
        let is_global = (0..LOOPS).any(|var| self.is_part_of(Id::Global, var));
        (!is_global).then(|| self.sum(id, axis))
    }
}
