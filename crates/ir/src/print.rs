//! The text form of functions, for developers and for snapshot tests.
//!
//! ```text
//! function clear
//!     var0: 16 bytes, align 4
//! block0(v0: ptr, v1: i32):
//!     v2: bool = slt v1, 4:i32
//!     branch v2, block1, block2
//! block1:
//!     store(i32, align 4) v0, 0:i32
//!     jump block2
//! block2:
//!     return
//! ```
//!
//! Only reachable blocks are printed, in reverse postorder, and blocks and values are numbered as
//! they appear. So the text does not depend on the order in which a pass happened to create them.

use std::fmt::{Debug, Display, Formatter, Result};

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::sync;
use crate::{Access, Block, Cfg, Edge, Exit, ExitKind, Function, Op, Type, Value};

/// Prints the parts of one function.
pub(crate) struct Printer<'a> {
    function: &'a Function,
    /// The name under which each block is printed. A block without one keeps its own.
    blocks: SecondaryMap<Block, Option<Block>>,
    /// The name under which each value is printed. A value without one keeps its own.
    values: SecondaryMap<Value, Option<Value>>,
}

impl<'a> Printer<'a> {
    /// A printer that shows handles as they are, without renumbering.
    pub fn new(function: &'a Function) -> Printer<'a> {
        Printer { function, blocks: SecondaryMap::new(), values: SecondaryMap::new() }
    }

    fn renumbered(function: &'a Function, order: &[Block]) -> Printer<'a> {
        let mut printer = Printer::new(function);
        for (number, &block) in order.iter().enumerate() {
            printer.blocks[block] = Some(Block::new(number));
        }
        let blocks = order.iter().map(|&block| &function[block]);
        let values = blocks.flat_map(|data| data.params.iter().chain(&data.insts));
        let named = values.filter(|&&value| printer.has_name(value)).collect::<Vec<_>>();
        for (number, &value) in named.into_iter().enumerate() {
            printer.values[value] = Some(Value::new(number));
        }
        printer
    }

    fn has_name(&self, value: Value) -> bool {
        let inst = &self.function[value];
        inst.ty != Type::Void || inst.op.has_parts()
    }

    fn operand(&self, value: Value) -> String {
        let inst = &self.function[value];
        if let Op::Const(bits) = inst.op {
            constant(inst.ty, bits)
        } else if let Op::Undef(_) = inst.op {
            format!("{}:{}", inst.op, inst.ty)
        } else {
            self.values[value].unwrap_or(value).to_string()
        }
    }

    fn operands(&self, values: &[Value]) -> Vec<String> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    fn block(&self, block: Block, arguments: &[String]) -> String {
        let name = self.blocks[block].unwrap_or(block);
        if arguments.is_empty() {
            name.to_string()
        } else {
            format!("{name}({})", arguments.join(", "))
        }
    }

    fn header(&self, block: Block) -> String {
        let data = &self.function[block];
        let typed =
            |&param: &Value| format!("{}: {}", self.operand(param), self.function[param].ty);
        let params: Vec<String> = data.params.iter().map(typed).collect();
        format!("{}{}:", self.block(block, &params), if data.cold { " cold" } else { "" })
    }

    pub fn inst(&self, value: Value) -> String {
        let (inst, name) = (&self.function[value], self.values[value].unwrap_or(value));
        let operation = line(&inst.op.to_string(), &self.operands(&inst.args));
        match (self.has_name(value), inst.ty == Type::Void) {
            (false, _) => operation,
            (true, true) => format!("{name} = {operation}"),
            (true, false) => format!("{name}: {} = {operation}", inst.ty),
        }
    }

    pub fn exit(&self, exit: &Exit) -> String {
        let name = match &exit.kind {
            ExitKind::Jump => "jump".to_owned(),
            ExitKind::Branch => "branch".to_owned(),
            ExitKind::Switch(cases) => {
                let cases: Vec<String> = cases.iter().map(u64::to_string).collect();
                format!("switch({})", cases.join(", "))
            }
            ExitKind::Return => "return".to_owned(),
            ExitKind::Unreachable => "unreachable".to_owned(),
        };
        let edge = |edge: &Edge| self.block(edge.block, &self.operands(&edge.args));
        let mut operands = self.operands(&exit.args);
        operands.extend(exit.edges.iter().map(edge));
        line(&name, &operands)
    }
}

fn line(name: &str, operands: &[String]) -> String {
    format!("{name} {}", operands.join(", ")).trim_end().to_owned()
}

fn constant(ty: Type, bits: u64) -> String {
    use Type::*;
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    match ty {
        Bool if bits <= 1 => (bits == 1).to_string(),
        Ptr if bits == 0 => "null".to_owned(),
        F32 if single.is_finite() => format!("{single:?}:{ty}"),
        F64 if double.is_finite() => format!("{double:?}:{ty}"),
        I8 | I16 | I32 | I64 if ty.signed(bits).unsigned_abs() <= 0xFFFF => {
            format!("{}:{ty}", ty.signed(bits))
        }
        Void | Bool | I8 | I16 | I32 | I64 | F32 | F64 | Ptr => format!("{bits:#x}:{ty}"),
    }
}

/// Spells a variant in snake case: `SMulHigh` as `smul_high`, and `Copy { align: 4 }` as
/// `copy(align 4)`.
fn snake_case(variant: &impl Debug) -> String {
    let debug = format!("{variant:?}").replace(" { ", "(").replace(" }", ")").replace(':', "");
    let mut text = String::new();
    for (previous, letter) in " ".chars().chain(debug.chars()).zip(debug.chars()) {
        if previous.is_ascii_lowercase() && letter.is_ascii_uppercase() {
            text.push('_');
        }
        text.push(letter.to_ascii_lowercase());
    }
    text
}

fn flag(is_set: bool, text: &str) -> &str {
    if is_set { text } else { "" }
}

/// Such as `i32` or `4 x f32`.
fn shape(ty: Type, lanes: u32) -> String {
    if lanes == 1 { ty.to_string() } else { format!("{lanes} x {ty}") }
}

impl Display for Type {
    fn fmt(&self, out: &mut Formatter) -> Result {
        out.write_str(&snake_case(self))
    }
}

impl Display for Access {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let Access { ty, lanes, align, skew, volatile, copying, speculative } = *self;
        write!(out, "{}, align {align}", shape(ty, lanes))?;
        out.write_str(flag(skew != 0, &format!(", skew {skew}")))?;
        out.write_str(flag(volatile, ", volatile"))?;
        out.write_str(flag(copying, ", copying"))?;
        out.write_str(flag(speculative, ", speculative"))
    }
}

impl Display for Op {
    fn fmt(&self, out: &mut Formatter) -> Result {
        use Op::*;
        out.write_str(&match self {
            Undef(None) => "undef".to_owned(),
            Undef(Some(variable)) => format!("undef({variable})"),
            Unary(op) => snake_case(op),
            Binary(op) => snake_case(op),
            Compare(test) => snake_case(test),
            Convert(how) => snake_case(how),
            Native(native) => format!("native({})", native.name),
            Query(query) => snake_case(query),
            Load(access) => format!("load({access})"),
            Store(access) => format!("store({access})"),
            &Atomic(sync::Atomic { op, ty, legacy }) => {
                format!("atomic({}, {ty}{})", snake_case(&op), flag(legacy, ", legacy"))
            }
            &Collective(sync::Collective { op, ty, lanes, uniform }) => {
                let (op, shape) = (snake_case(&op), shape(ty, lanes.into()));
                format!("collective({op}, {shape}{})", flag(uniform, ", uniform"))
            }
            External(name) => format!("external({name:?})"),
            Unsupported(name) => format!("unsupported({name:?})"),
            Printf(arguments) => {
                let shapes = arguments.iter().map(|it| shape(it.ty, it.lanes.into()));
                format!("printf({})", shapes.collect::<Vec<_>>().join(", "))
            }
            Image(op) => format!("image.{}", snake_case(op)),
            Check(fault) => format!("check.{}", snake_case(fault)),
            Machine(op) => format!("machine.{}", snake_case(op)),
            Const(_) | Param | Part(_) | Select | Fma | Concat | Slice(_) | Argument(_)
            | Variable(_) | Global(_) | Offset | SpaceOf | Begin(_) | End(_) | Fence | Barrier
            | AsyncWait | Call(_) | AssertionFailed | Declare(_) => snake_case(self),
            ArgumentField { .. } | Confine { .. } | Copy { .. } | Fill { .. } => snake_case(self),
            AsyncCopy { .. } | Bind { .. } => snake_case(self),
        })
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> Result {
        writeln!(out, "function {}", self.name)?;
        for (id, variable) in &self.variables {
            let name = format!(", named {}", variable.name);
            let name = flag(!variable.name.is_empty(), &name);
            writeln!(out, "    {id}: {} bytes, align {}{name}", variable.bytes, variable.align)?;
        }
        let order = Cfg::new(self).order;
        let printer = Printer::renumbered(self, &order);
        for block in order {
            writeln!(out, "{}", printer.header(block))?;
            for &value in &self[block].insts {
                writeln!(out, "    {}", printer.inst(value))?;
            }
            writeln!(out, "    {}", printer.exit(&self[block].exit))?;
        }
        Ok(())
    }
}
