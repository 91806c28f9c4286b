//! Reads a function from the text that the IR prints, with the operations that tests need.
//!
//! Values may have any names, and `//` starts a comment. Nothing is folded or validated, so a test
//! gets exactly what it wrote.

use std::collections::HashMap;

use clscope_ir::{Access, Block, BlockData, Edge, Exit, ExitKind, Fault, Function, GlobalId, Inst};
use clscope_ir::{Loc, Machine, Op, Query, Type, Value, Variable, VariableId};

use crate::operations::{BINARY, COMPARISONS, CONVERSIONS, TYPES, UNARY};

pub fn parse(text: &str) -> Function {
    let lines = text.lines().map(|line| line.split("//").next().unwrap().trim());
    let mut lines = lines.filter(|line| !line.is_empty());
    let name = lines.next().and_then(|line| line.strip_prefix("function "));
    let function = Function::new(name.expect("the first line names the function"));
    let mut parser = Parser { block: function.entry(), function, values: HashMap::new() };
    lines.for_each(|line| parser.line(line));
    parser.function
}

struct Parser<'a> {
    function: Function,
    block: Block,
    /// The value for each name and each literal.
    values: HashMap<&'a str, Value>,
}

impl<'a> Parser<'a> {
    fn line(&mut self, line: &'a str) {
        if let Some(header) = line.strip_suffix(':') {
            self.header(header);
        } else if line.contains(" bytes, align ") {
            let (line, name) = line.split_once(", named ").unwrap_or((line, ""));
            let [_, bytes, align] = numbers(line)[..] else { panic!("bad variable `{line}`") };
            let (name, align, declared) = (name.to_owned(), align as u32, Loc::default());
            let variable = Variable { name, bytes, align, copies: 1, source_type: None, declared };
            self.function.variables.push(variable);
        } else {
            let (result, line) = line.split_once(" = ").unwrap_or(("", line));
            let mnemonic = split(line, ' ')[0];
            let operands = split(&line[mnemonic.len()..], ',');
            match exit_kind(mnemonic) {
                Some(kind) => self.exit(kind, operands),
                None => {
                    let value = self.define(result, operation(mnemonic), &operands);
                    self.function[self.block].insts.push(value);
                }
            }
        }
    }

    fn header(&mut self, header: &'a str) {
        let params;
        (self.block, params) = self.block_with_list(header.trim_end_matches(" cold"));
        let params = params.into_iter().map(|param| self.define(param, Op::Param, &[])).collect();
        let cold = header.ends_with(" cold");
        self.function[self.block] = BlockData { params, cold, ..BlockData::default() };
    }

    fn exit(&mut self, kind: ExitKind, operands: Vec<&'a str>) {
        let mut exit = Exit { kind, ..Exit::default() };
        for operand in operands {
            if operand.starts_with("block") {
                let (block, args) = self.block_with_list(operand);
                let args = args.into_iter().map(|arg| self.value(arg)).collect();
                exit.edges.push(Edge { block, args });
            } else {
                exit.args.push(self.value(operand));
            }
        }
        self.function[self.block].exit = exit;
    }

    /// Reads `block2` or `block2(a, b)`.
    fn block_with_list(&mut self, text: &'a str) -> (Block, Vec<&'a str>) {
        let block = Block::from_u32(numbers(text)[0] as u32);
        while !self.function.blocks.is_valid(block) {
            self.function.blocks.push(BlockData::default());
        }
        let list = text.split_once('(').and_then(|(_, rest)| rest.strip_suffix(')'));
        (block, split(list.unwrap_or(""), ','))
    }

    /// `result` is `name: type`, only a name if the value has parts, or empty.
    fn define(&mut self, result: &'a str, op: Op, operands: &[&'a str]) -> Value {
        let (name, ty) = result.split_once(": ").unwrap_or((result, "void"));
        let args = operands.iter().map(|operand| self.value(operand)).collect();
        let inst = Inst { op, args, ty: type_named(ty), loc: Loc::default() };
        if name.is_empty() {
            return self.function.values.push(inst);
        }
        let value = self.value(name);
        self.function[value] = inst;
        value
    }

    /// A name that has no definition yet gets a placeholder, which [`Self::define`] fills in.
    fn value(&mut self, text: &'a str) -> Value {
        *self.values.entry(text).or_insert_with(|| {
            let (op, ty) = literal(text).unwrap_or((Op::Param, Type::Void));
            self.function.create(op, &[], ty, Loc::default())
        })
    }
}

/// Splits at each separator outside parentheses.
fn split(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == separator && depth == 0
    };
    text.split(is_separator).map(str::trim).filter(|part| !part.is_empty()).collect()
}

/// The decimal numbers in a text, apart from the widths of types.
fn numbers(text: &str) -> Vec<u64> {
    let words = words(text).filter(|word| find_type(word).is_none());
    words.filter_map(|word| word.trim_start_matches(char::is_alphabetic).parse().ok()).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric())
}

fn find_type(name: &str) -> Option<Type> {
    TYPES.iter().copied().find(|ty| ty.to_string() == name)
}

fn type_named(name: &str) -> Type {
    find_type(name).unwrap_or_else(|| panic!("unknown type `{name}`"))
}

fn literal(text: &str) -> Option<(Op, Type)> {
    let (number, ty) = match text {
        "true" => ("1", Type::Bool),
        "false" => ("0", Type::Bool),
        "null" => ("0", Type::Ptr),
        _ => text.split_once(':').map(|(number, ty)| (number, type_named(ty)))?,
    };
    let bits = match (number.strip_prefix("0x"), ty) {
        _ if number.starts_with("undef") => return Some((operation(number), ty)),
        (Some(digits), _) => u64::from_str_radix(digits, 16).unwrap(),
        (None, Type::F32) => number.parse::<f32>().unwrap().to_bits().into(),
        (None, Type::F64) => number.parse::<f64>().unwrap().to_bits(),
        (None, _) => number.parse::<i64>().unwrap() as u64 & ty.mask(),
    };
    Some((Op::Const(bits), ty))
}

fn exit_kind(mnemonic: &str) -> Option<ExitKind> {
    Some(match words(mnemonic).next()? {
        "jump" => ExitKind::Jump,
        "branch" => ExitKind::Branch,
        "switch" => ExitKind::Switch(numbers(mnemonic)),
        "return" => ExitKind::Return,
        "unreachable" => ExitKind::Unreachable,
        _ => return None,
    })
}

/// Builds every known operation from the mnemonic's numbers, and picks the one that prints as the
/// mnemonic. That leaves the printer as the only place that spells operations.
fn operation(mnemonic: &str) -> Op {
    let numbers = numbers(mnemonic);
    let [first, second] = [0, 1].map(|index| numbers.get(index).copied().unwrap_or(0));
    let (variable, offset) = (VariableId::from_u32(first as u32), first as i32);
    let ty = words(mnemonic).find_map(find_type).unwrap_or(Type::Void);
    let (lanes, align) = if mnemonic.contains(" x ") { (first, second) } else { (1, first) };
    let access = Access::new(ty, lanes as u32, align as u32);
    let mut candidates = vec![
        Op::Undef(None),
        Op::Undef(Some(variable)),
        Op::Part(first as u32),
        Op::Select,
        Op::Concat,
        Op::Slice(first as u8),
        Op::Query(Query::GlobalId(first as u8)),
        Op::Argument(first as u32),
        Op::Variable(variable),
        Op::Global(GlobalId::from_u32(first as u32)),
        Op::Offset,
        Op::Confine { bytes: first, element: second },
        Op::Load(access),
        Op::Store(access),
        Op::Copy { align: first as u32 },
        Op::Fill { align: first as u32 },
        Op::Begin(variable),
        Op::End(variable),
        Op::Barrier,
        Op::External(mnemonic.split('"').nth(1).unwrap_or("").into()),
        Op::Check(Fault::DivisionByZero),
        Op::Machine(Machine::Load(offset)),
        Op::Machine(Machine::Store(offset)),
        Op::Machine(Machine::Strided(first as i64)),
        Op::Machine(Machine::Uniform),
    ];
    candidates.extend(UNARY.iter().copied().map(Op::Unary));
    candidates.extend(BINARY.iter().copied().map(Op::Binary));
    candidates.extend(COMPARISONS.iter().copied().map(Op::Compare));
    candidates.extend(CONVERSIONS.iter().copied().map(Op::Convert));
    let found = candidates.into_iter().find(|op| op.to_string() == mnemonic);
    found.unwrap_or_else(|| panic!("unknown operation `{mnemonic}`"))
}
