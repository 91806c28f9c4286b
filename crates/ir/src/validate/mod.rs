//! Checks the rules of the IR, so that the stages that read it can rely on them.
//!
//! - Every handle is in range, and every value is defined at most once.
//! - Every operation and exit has the operand and result types that its documentation gives.
//! - In reachable blocks, every edge passes what its block takes, and every definition dominates
//!   its uses. Passes may leave unreachable blocks half rewritten.

mod module;
mod types;

use cranelift_entity::SecondaryMap;

use crate::print::Printer;
use crate::{Block, Cfg, Exit, ExitKind, Function, Op, Type, Value};

/// A broken rule, with the function, block and instruction that break it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

/// The problem that a check found, without its place.
type Checked<T = ()> = Result<T, String>;

fn require(holds: bool, problem: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(problem()) }
}

impl Function {
    /// Checks every rule that can be checked without the function's module.
    pub fn validate(&self) -> Result<(), Invalid> {
        let mut validator = Validator { function: self, definitions: SecondaryMap::new() };
        validator.run().map_err(|problem| self.invalid(&problem))
    }

    /// Returns the function that a pass has produced, and validates it under debug assertions.
    ///
    /// # Panics
    /// If the function is invalid. The message names the pass.
    #[track_caller]
    pub fn validated(self, pass: &str) -> Function {
        debug_validate(pass, || self.validate());
        self
    }

    fn invalid(&self, problem: &str) -> Invalid {
        Invalid(format!("function `{}`: {problem}", self.name))
    }
}

#[track_caller]
fn debug_validate(pass: &str, validate: impl FnOnce() -> Result<(), Invalid>) {
    if cfg!(debug_assertions)
        && let Err(invalid) = validate()
    {
        panic!("invalid IR after `{pass}`: {invalid}");
    }
}

struct Validator<'a> {
    function: &'a Function,
    /// Each value's block, and its position among that block's parameters and instructions.
    definitions: SecondaryMap<Value, Option<(Block, usize)>>,
}

impl Validator<'_> {
    fn run(&mut self) -> Checked {
        let function = self.function;
        require(!function.blocks.is_empty(), || "there is no entry block".to_owned())?;
        for (id, variable) in &function.variables {
            require(variable.align.is_power_of_two(), || format!("{id} has a bad alignment"))?;
        }
        // Everything after this loop indexes with the handles that it has checked.
        for block in function.blocks.keys() {
            self.record_definitions(block).map_err(|problem| format!("{block}: {problem}"))?;
        }
        let cfg = Cfg::new(function);
        let mut is_reachable = SecondaryMap::<Block, bool>::new();
        cfg.order.iter().for_each(|&block| is_reachable[block] = true);
        let mut results = None;
        for (block, data) in &function.blocks {
            let check_uses = |operands: &[Value], position: usize| {
                operands.iter().try_for_each(|&operand| {
                    let is_available = match self.definitions[operand] {
                        None => function[operand].op.is_literal(),
                        Some((home, defined)) if home == block => defined < position,
                        Some((home, _)) => is_reachable[home] && cfg.dominates(home, block),
                    };
                    let problem = || format!("{operand} is not defined on every path to this use");
                    require(is_available || !is_reachable[block], problem)
                })
            };
            let at = |text: String, problem: String| format!("{block}: `{text}`: {problem}");
            for (position, &value) in (data.params.len()..).zip(&data.insts) {
                check_uses(&function[value].args, position)
                    .and_then(|()| types::check_inst(function, value))
                    .map_err(|problem| at(Printer::new(function).inst(value), problem))?;
            }
            if is_reachable[block] {
                check_uses(&data.exit.operands().collect::<Vec<_>>(), usize::MAX)
                    .and_then(|()| self.check_exit(&data.exit, &mut results))
                    .map_err(|problem| at(Printer::new(function).exit(&data.exit), problem))?;
            }
        }
        Ok(())
    }

    /// Records where a block's values are defined, and checks the handles that the block holds.
    fn record_definitions(&mut self, block: Block) -> Checked {
        let (function, data) = (self.function, &self.function[block]);
        for (position, &value) in data.params.iter().chain(&data.insts).enumerate() {
            self.check_handles(value)?;
            let (inst, is_param) = (&function[value], position < data.params.len());
            let earlier = self.definitions[value].replace((block, position));
            require(earlier.is_none(), || format!("{value} is defined twice"))?;
            let belongs = match is_param {
                true => inst.op == Op::Param && inst.ty != Type::Void && inst.args.is_empty(),
                false => inst.op != Op::Param && !inst.op.is_literal(),
            };
            let role = if is_param { "a parameter" } else { "an instruction" };
            require(belongs, || format!("{value} is `{}`, which cannot be {role}", inst.op))?;
            inst.args.iter().try_for_each(|&operand| self.check_operand(operand))?;
        }
        data.exit.operands().try_for_each(|operand| self.check_operand(operand))?;
        function.successors(block).try_for_each(|next| {
            require(function.blocks.is_valid(next), || format!("{next} does not exist"))?;
            require(next != function.entry(), || "an edge leads to the entry block".to_owned())
        })
    }

    fn check_handles(&self, value: Value) -> Checked {
        let inst = self.function.values.get(value);
        let mut op = inst.ok_or_else(|| format!("{value} does not exist"))?.op.clone();
        op.variable_mut().map_or(Ok(()), |&mut id| {
            require(self.function.variables.is_valid(id), || format!("{id} does not exist"))
        })
    }

    /// Literals belong to no block, so they are checked where they are used.
    fn check_operand(&self, operand: Value) -> Checked {
        self.check_handles(operand)?;
        let inst = &self.function[operand];
        if !inst.op.is_literal() {
            return Ok(());
        }
        require(inst.args.is_empty() && types::check_inst(self.function, operand).is_ok(), || {
            format!("{operand} is `{}`, which is not a value of type {}", inst.op, inst.ty)
        })
    }

    /// `results` holds the types that the function's earlier `return`s give.
    fn check_exit(&self, exit: &Exit, results: &mut Option<Vec<Type>>) -> Checked {
        let function = self.function;
        let args = function.types(&exit.args);
        let (takes_args, edges) = match &exit.kind {
            ExitKind::Jump => (args.is_empty(), 1),
            ExitKind::Branch => (args == [Type::Bool], 2),
            ExitKind::Switch(cases) => {
                let mut sorted = cases.clone();
                sorted.sort_unstable();
                require(sorted.is_sorted_by(|a, b| a < b), || "a case is repeated".to_owned())?;
                let holds_cases = |ty: Type| cases.iter().all(|&case| case <= ty.mask());
                (matches!(args[..], [ty] if ty.is_integer() && holds_cases(ty)), cases.len() + 1)
            }
            ExitKind::Return => {
                let expected = results.get_or_insert_with(|| args.clone());
                let problem = || format!("another return gives {}", types::list(expected));
                require(*expected == args, problem)?;
                (!args.contains(&Type::Void), 0)
            }
            ExitKind::Unreachable => (args.is_empty(), 0),
        };
        require(takes_args, || format!("the exit cannot take {}", types::list(&args)))?;
        require(exit.edges.len() == edges, || format!("the number of edges must be {edges}"))?;
        exit.edges.iter().try_for_each(|edge| {
            let [given, taken] =
                [&edge.args, &function[edge.block].params].map(|values| function.types(values));
            require(given == taken, || {
                let (given, taken) = (types::list(&given), types::list(&taken));
                format!("{} takes {taken}, but is given {given}", edge.block)
            })
        })
    }
}
