//! Folds constants and branches, eliminates common subexpressions, merges blocks and removes dead
//! code.

use clscope_ir::{Block, Builder, Edge, Exit, ExitKind, Function, Op, Type, Value, VariableId};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::dead::remove_dead;
use crate::{Cfg, Editor, params};

/// Each round can expose more to fold. The limit bounds compile time; stopping early is safe.
const MAX_ROUNDS: usize = 12;

pub fn simplify(mut function: Function) -> Function {
    function = Folder::run(&function);
    for _ in 0..MAX_ROUNDS {
        remove_dead(&mut function);
        let cfg = Cfg::new(&function);
        let redundant = params::redundant(&function, &cfg);
        if !redundant.is_empty() {
            let mut editor = Editor::new(function);
            redundant.into_iter().for_each(|(param, value)| editor.replace(param, value));
            function = editor.finish();
        } else if !params::thread_jumps(&mut function, &cfg) {
            return function.validated("simplify");
        }
        function = Folder::run(&function);
    }
    remove_dead(&mut function);
    function.validated("simplify")
}

type Operands = SmallVec<[Value; 4]>;

/// Copies a function's reachable blocks into a new function. The builder folds each instruction as
/// it is copied.
struct Folder<'a> {
    old: &'a Function,
    cfg: Cfg,
    out: Builder,
    values: SecondaryMap<Value, Option<Value>>,
    variables: SecondaryMap<VariableId, Option<VariableId>>,
    /// For an old block that is not yet copied: the new edges that lead to it, as a block and an
    /// index.
    pending_edges: SecondaryMap<Block, Vec<(Block, usize)>>,
    copied: SecondaryMap<Block, Option<Block>>,
    /// The pure values computed so far, each with the old block that computes it.
    available: FxHashMap<(Op, Operands, Type), (Value, Block)>,
}

impl Folder<'_> {
    fn run(old: &Function) -> Function {
        let mut folder = Folder {
            old,
            cfg: Cfg::new(old),
            out: Builder::new(Function::new(&old.name)),
            values: SecondaryMap::with_capacity(old.values.len()),
            variables: SecondaryMap::new(),
            pending_edges: SecondaryMap::new(),
            copied: SecondaryMap::new(),
            available: FxHashMap::default(),
        };
        let reducible = folder.cfg.order.iter().all(|&from| {
            let cfg = &folder.cfg;
            old.successors(from).all(|to| !cfg.goes_back(from, to) || cfg.dominates(to, from))
        });
        for block in folder.cfg.order.clone() {
            if folder.start(block) {
                old[block].insts.iter().for_each(|&value| folder.copy(value, block));
                folder.end(&old[block].exit, reducible);
            }
        }
        folder.out.function
    }

    /// Moves the builder to where a block's copy belongs. Returns false if the block has become
    /// unreachable.
    fn start(&mut self, block: Block) -> bool {
        let pending_edges = std::mem::take(&mut self.pending_edges[block]);
        let params = &self.old[block].params;
        if block != self.old.entry() {
            if pending_edges.is_empty() {
                return false;
            }
            if let [(from, index)] = pending_edges[..]
                && !self.cfg.starts_cycle(block)
            {
                let exit = &mut self.out.function[from].exit;
                let joins = exit.kind == ExitKind::Jump;
                for (&param, arg) in params.iter().zip(exit.edges[index].args.drain(..)) {
                    self.values[param] = Some(arg);
                }
                if joins {
                    self.out.block = from
                } else {
                    self.link(block, &pending_edges)
                }
                return true;
            }
            self.link(block, &pending_edges);
        }
        for &param in params {
            self.values[param] =
                Some(self.out.function.add_param(self.out.block, self.old[param].ty));
        }
        true
    }

    /// Starts a new block as the copy of `block`, and points these edges at it.
    fn link(&mut self, block: Block, edges: &[(Block, usize)]) {
        let new = self.out.new_block();
        self.out.block = new;
        self.out.function[new].cold = self.old[block].cold;
        self.copied[block] = Some(new);
        edges
            .iter()
            .for_each(|&(from, index)| self.out.function[from].exit.edges[index].block = new);
    }

    fn value(&mut self, value: Value) -> Value {
        if self.values[value].is_none() {
            // Literals belong to no block, so they are copied at their first use.
            debug_assert!(self.old[value].op.is_literal(), "{value} is used before it is defined");
            self.copy(value, self.old.entry());
        }
        self.values[value].expect("just copied")
    }

    fn copy(&mut self, value: Value, block: Block) {
        let inst = &self.old[value];
        let args: Operands = inst.args.iter().map(|&arg| self.value(arg)).collect();
        let mut op = inst.op.clone();
        if let Some(id) = op.variable_mut() {
            let (old, variables) = (&self.old.variables[*id], &mut self.out.function.variables);
            *id = *self.variables[*id].get_or_insert_with(|| variables.push(old.clone()));
        }
        self.out.loc = inst.loc;
        let key = (op, args, inst.ty);
        let shared = key.0.is_pure();
        let earlier = shared.then(|| self.available.get(&key)).flatten();
        self.values[value] = Some(match earlier {
            Some(&(earlier, made)) if self.cfg.dominates(made, block) => earlier,
            _ => {
                let new = self.out.emit(key.0.clone(), &key.1, key.2);
                if shared {
                    self.available.insert(key, (new, block));
                }
                new
            }
        });
    }

    /// Copies an exit, and folds a branch on a constant if `may_fold`. Folding needs a reducible
    /// graph: otherwise it could leave a block that is reachable only from one copied later.
    fn end(&mut self, exit: &Exit, may_fold: bool) {
        let mut args: Operands = exit.args.iter().map(|&arg| self.value(arg)).collect();
        let known = args.first().and_then(|&arg| self.out.known(arg)).filter(|_| may_fold);
        let (kind, edges) = match known.and_then(|bits| exit.taken(bits)) {
            Some(edge) => {
                args.clear();
                (ExitKind::Jump, std::slice::from_ref(edge))
            }
            None => (exit.kind.clone(), &exit.edges[..]),
        };
        let mut copy = |(index, edge): (usize, &Edge)| {
            let args = edge.args.iter().map(|&arg| self.value(arg)).collect();
            self.pending_edges[edge.block].push((self.out.block, index));
            Edge { block: self.copied[edge.block].unwrap_or(self.out.block), args }
        };
        let edges = edges.iter().enumerate().map(&mut copy).collect();
        self.out.loc = exit.loc;
        self.out.exit(kind, &args, edges);
    }
}
