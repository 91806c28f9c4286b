//! Translates one function into Cranelift's IR.

use std::mem::offset_of;

use clscope_codegen::Body;
use clscope_ir::VariableId;
use clscope_ir::{Block, ExitKind, Function, FunctionId, Inst, Loc, Module, Op, Type, Value};
use clscope_passes::Cfg;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, StackSlot, TrapCode};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_entity::SecondaryMap;
use cranelift_frontend::FunctionBuilder;
use rustc_hash::FxHashMap;

use super::frame::new_slot;
use super::lines::{Point, Points};
use super::positions::Positions;
use super::variables::Variables;
use crate::abi::{Call, Item, Request, offset_of_query};
use crate::services::serve;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// A kernel's entry point, which takes the work-item and puts it in the pinned register.
    Entry,
    /// See [`Request::SyncBeforeReturn`].
    SyncsBeforeReturn,
    Plain,
}

pub(super) struct Translator<'a, 'b> {
    pub body: Body<'a, 'b>,
    pub module: &'a Module,
    role: Role,
    calls: &'a mut Vec<Call>,
    pub slots: SecondaryMap<VariableId, Option<StackSlot>>,
    /// The results of each operation that has several. Those of a request are words.
    parts: FxHashMap<Value, Vec<ir::Value>>,
    points: Points,
    pub variables: Variables,
    /// None unless the function is compiled for lock step.
    pub positions: Option<Positions>,
    /// What [`Item::pauses`] was when the function began, if its return depends on that.
    pauses: Option<ir::Value>,
}

impl<'a, 'b> Translator<'a, 'b> {
    pub fn run(
        b: &'a mut FunctionBuilder<'b>,
        isa: &'a OwnedTargetIsa,
        module: &'a Module,
        function: &'a Function,
        role: Role,
        in_lockstep: bool,
        calls: &'a mut Vec<Call>,
    ) -> (Points, Variables) {
        let cfg = Cfg::new(function);
        let variables = Variables::new(&module.debug, function, &cfg);
        let (values, blocks, slots, parts, points, positions, pauses) = Default::default();
        let body = Body { b, isa, function, values, blocks };
        let mut this = Translator {
            body,
            module,
            role,
            calls,
            slots,
            parts,
            points,
            variables,
            positions,
            pauses,
        };
        let entry = this.body.block(function.entry());
        let b = &mut *this.body.b;
        let item = (role == Role::Entry).then(|| b.append_block_param(entry, I64));
        b.switch_to_block(entry);
        // Cranelift stores locations relative to the first one set, and reads an offset of -1 as
        // none.
        b.func.params.ensure_base_srcloc(Points::prologue());
        b.set_srcloc(Points::prologue());
        let callers_pinned = item.map(|item| {
            let callers = b.ins().get_pinned_reg(I64);
            b.ins().set_pinned_reg(item);
            callers
        });
        if in_lockstep {
            let caller = this.field(offset_of!(Item, position));
            this.positions = Some(Positions::new(this.body.b, &cfg, caller));
            this.pauses = Some(this.field(offset_of!(Item, pauses)));
        }
        for (rank, &block) in cfg.order.iter().enumerate() {
            if rank > 0 {
                let copy = this.body.block(block);
                this.body.b.switch_to_block(copy);
            }
            let prologue = match rank {
                0 => usize::MAX,
                1 => this.parameters_end(block),
                _ => 0,
            };
            this.block(block, prologue, callers_pinned);
        }
        (this.points, this.variables)
    }

    /// How many instructions at the start of a block only store the parameters in their variables.
    fn parameters_end(&self, block: Block) -> usize {
        let (function, debug) = (self.body.function, &self.module.debug);
        let insts = || function[block].insts.iter().map(|&value| &function[value]);
        let declares = |inst: &Inst| {
            matches!(inst.op, Op::Declare(id) if debug.variables[id].argument.is_some())
                && debug.locations[inst.loc].caller.is_none()
        };
        let declared = insts().rposition(declares).map_or(0, |last| last + 1);
        let is_binding = |inst: &&Inst| matches!(inst.op, Op::Bind { .. } | Op::Variable(_));
        declared + insts().skip(declared).take_while(is_binding).count()
    }

    fn block(&mut self, block: Block, prologue: usize, callers_pinned: Option<ir::Value>) {
        let (function, locations) = (self.body.function, &self.module.debug.locations);
        let (insts, exit) = (&function[block].insts, &function[block].exit);
        // A debug instruction has the line of its variable's declaration, not the line that is
        // running.
        let line_of = |&value: &Value| match function[value].op {
            Op::Declare(_) | Op::Bind { .. } => None,
            _ => Some(function[value].loc).filter(|&loc| locations[loc].line != 0),
        };
        let exit_line = Some(exit.loc).filter(|&loc| locations[loc].line != 0);
        let mut line = insts.iter().skip(prologue).find_map(line_of).or(exit_line);
        self.variables.enter(block);
        self.positions.iter_mut().for_each(|positions| positions.begin_block(block));
        for (index, &value) in insts.iter().enumerate() {
            if index >= prologue {
                line = line_of(&value).or(line);
                self.go_to(line);
            }
            self.body.values[value] = self.inst(value, &function[value]);
        }
        if insts.len() >= prologue {
            self.go_to(exit_line.or(line));
        }
        self.positions.iter().for_each(|positions| positions.end_block(self.body.b));
        match exit.kind {
            ExitKind::Return => {
                if self.role == Role::SyncsBeforeReturn {
                    let pauses = self.pauses;
                    self.request(Request::SyncBeforeReturn, pauses.as_slice());
                }
                let results = self.operands(&exit.args);
                callers_pinned.map(|callers| self.body.b.ins().set_pinned_reg(callers));
                self.body.b.ins().return_(&results);
            }
            ExitKind::Unreachable => _ = self.body.b.ins().trap(TrapCode::unwrap_user(1)),
            _ => self.body.exit(exit),
        }
    }

    fn go_to(&mut self, line: Option<Loc>) {
        let validity = self.variables.validity();
        let point = line.map(|loc| self.points.add(Point { loc, validity }));
        self.body.b.set_srcloc(point.unwrap_or_default());
    }

    /// Translates operands. A variable's address is recomputed at each use, so it needs no
    /// register.
    pub fn operands(&mut self, values: &[Value]) -> Vec<ir::Value> {
        let operand = |&value: &Value| match self.body.function[value].op {
            Op::Variable(id) => self.address_of(id),
            _ => self.body.value(value),
        };
        values.iter().map(operand).collect()
    }

    fn inst(&mut self, value: Value, inst: &Inst) -> Option<ir::Value> {
        match inst.op {
            Op::Part(index) => return Some(self.part(inst, index as usize)),
            Op::Declare(variable) => self.declare(variable, inst),
            Op::Bind { .. } => self.bind(inst),
            Op::Begin(_) | Op::End(_) | Op::Check(_) => {}
            // A kernel that can reach an unsupported operation is never launched.
            Op::Unsupported(_) => {}
            _ => {
                let args = self.operands(&inst.args);
                self.prepare_accesses(inst, &args);
                let results = self.operation(inst, &args);
                if inst.ty != Type::Void {
                    return Some(self.converted(results[0], inst.ty));
                }
                self.parts.insert(value, results);
            }
        }
        None
    }

    /// Emits the code for an operation, and gives its results.
    fn operation(&mut self, inst: &Inst, args: &[ir::Value]) -> Vec<ir::Value> {
        use Op::*;
        let mut results = Vec::new();
        match inst.op {
            Const(_) | Undef(_) | Unary(_) | Binary(_) | Compare(_) | Convert(_) | Select | Fma
            | Native(_) | Concat | Slice(_) => {
                results.push(self.body.arithmetic().translate(inst, args));
            }
            Query(query) => results.push(self.field(offset_of_query(query))),
            Global(id) => results.push(self.address(id.as_u32() as usize)),
            Argument(index) => {
                results.push(self.address(self.module.globals.len() + index as usize))
            }
            Variable(id) => results.push(self.address_of(id)),
            Offset => results.push(self.body.b.ins().iadd(args[0], args[1])),
            Confine { .. } => results.push(args[0]),
            Call(callee) => results = self.call(callee, args),
            Load(access) => results = self.load(access, args[0]),
            Store(access) => self.store(access.ty, args[0], &args[1..]),
            Copy { .. } => self.copy(inst, args),
            Fill { .. } => self.fill(args),
            Fence => _ = self.body.b.ins().fence(),
            Atomic(atomic) => results = self.atomic(atomic, args),
            Barrier => results = self.request(Request::Barrier, args),
            Collective(it) => results = self.request(Request::Collective(it), args),
            AsyncCopy { element } => results = self.request(Request::AsyncCopy { element }, args),
            AsyncWait => results = self.request(Request::AsyncWait, args),
            SpaceOf => results = self.request(Request::SpaceOf, args),
            Printf(ref shapes) => results = self.request(Request::Printf(shapes.clone()), args),
            Image(op) => results = self.request(Request::Image(op), args),
            AssertionFailed => results = self.request(Request::AssertionFailed, args),
            Part(_) | Declare(_) | Bind { .. } | Begin(_) | End(_) | Check(_) | Unsupported(_) => {
                unreachable!("`inst` handles {:?}", inst.op)
            }
            Param | ArgumentField { .. } | External(_) | Machine(_) => {
                unreachable!("a module that can run has no {:?} among its instructions", inst.op)
            }
        }
        results
    }

    /// One result of a producer. A function that never returns has none, so zero stands in.
    fn part(&mut self, inst: &Inst, index: usize) -> ir::Value {
        let given = self.parts[&inst.args[0]].get(index).copied();
        let given = given.unwrap_or_else(|| self.body.b.ins().iconst(I64, 0));
        self.converted(given, inst.ty)
    }

    fn converted(&mut self, value: ir::Value, ty: Type) -> ir::Value {
        match self.body.b.func.dfg.value_type(value) {
            I64 => self.body.arithmetic().narrowed(value, ty),
            _ => value,
        }
    }

    fn field(&mut self, offset: usize) -> ir::Value {
        let item = self.body.b.ins().get_pinned_reg(I64);
        self.body.b.ins().load(I64, MemFlagsData::trusted(), item, offset as i32)
    }

    fn address(&mut self, index: usize) -> ir::Value {
        let table = self.field(offset_of!(Item, addresses));
        self.body.b.ins().load(I64, MemFlagsData::trusted(), table, 8 * index as i32)
    }

    fn call(&mut self, callee: FunctionId, args: &[ir::Value]) -> Vec<ir::Value> {
        let b = &mut *self.body.b;
        self.positions.iter_mut().for_each(|positions| positions.mark(b));
        let name =
            b.func.declare_imported_user_function(ir::UserExternalName::new(0, callee.as_u32()));
        let signature = super::signature(self.body.isa, &self.module.functions[callee]);
        let signature = b.import_signature(signature);
        let name = ir::ExternalName::user(name);
        let callee = ir::ExtFuncData { name, signature, colocated: true, patchable: false };
        let callee = b.import_function(callee);
        let call = b.ins().call(callee, args);
        b.inst_results(call).to_vec()
    }

    /// Calls a function in the host process whose parameters are all words.
    pub fn call_out(&mut self, function: *const (), words: &[ir::Value]) {
        let signature =
            clscope_codegen::signature(self.body.isa.default_call_conv(), words.len(), 0);
        clscope_codegen::call(self.body.b, signature, function as u64, words);
    }

    pub fn request(&mut self, request: Request, args: &[ir::Value]) -> Vec<ir::Value> {
        let results = request.results();
        let words = results.max(args.len());
        let slot = new_slot(self.body.b, 8 * words as u64, 8);
        for (index, &arg) in (0..).zip(args) {
            let word = self.body.arithmetic().word(arg);
            self.body.b.ins().stack_store(I64, word, slot, 8 * index);
        }
        let b = &mut *self.body.b;
        self.positions.iter_mut().for_each(|positions| positions.mark(b));
        let args = [
            b.ins().get_pinned_reg(I64),
            b.ins().iconst(I64, self.calls.len() as i64),
            b.ins().stack_addr(I64, slot, 0),
        ];
        self.calls.push((request, words));
        self.call_out(serve as *const (), &args);
        let result = |index| self.body.b.ins().stack_load(I64, I64, slot, 8 * index as i32);
        (0..results).map(result).collect()
    }
}
