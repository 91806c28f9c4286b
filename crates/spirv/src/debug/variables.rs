//! Source variables, and the debug expressions that give their locations.

use clscope_ir::debug::{Location, SourceType, SourceTypeId, SourceVariable, SourceVariableId};
use clscope_ir::{DebugInfo, Loc};
use rustc_hash::FxHashMap;
use spirv::Op;

use super::{DebugReader, Record, code};
use crate::binary::Id;
use crate::object::Function;

const DEREF: u32 = 0;
const SWAP: u32 = 5;
const ADDRESS_SPACE_DEREF: u32 = 6;
const STACK_VALUE: u32 = 7;
const CONSTANT: u32 = 8;
const FRAGMENT: u32 = 9;

impl<'a> DebugReader<'a> {
    pub fn local(&mut self, info: &mut DebugInfo, id: Id) -> Option<SourceVariableId> {
        if let Some(&known) = self.variables.get(&id) {
            return Some(known);
        }
        let record = Record::find(self.object, id).filter(|it| it.code == code::LOCAL_VARIABLE)?;
        let argument = if self.literal_arguments { record.id(7) } else { Some(record.number(7)) };
        let variable = self.variable(info, record, argument.filter(|&number| number != 0));
        self.variables.insert(id, variable);
        Some(variable)
    }

    /// The name, type and source location of a variable outside functions.
    pub fn global(
        &mut self,
        info: &mut DebugInfo,
        id: Id,
    ) -> Option<(String, Option<SourceTypeId>, Loc)> {
        let record = *self.globals.get(&id)?;
        let variable = self.variable(info, record, None);
        let file = record.id(2).and_then(|source| self.file(info, source));
        let SourceVariable { name, ty, scope, line, .. } = info.variables[variable].clone();
        let place = Location { file, line, scope, ..Location::default() };
        Some((name, ty, info.locations.intern(place)))
    }

    fn variable(
        &mut self,
        info: &mut DebugInfo,
        record: Record,
        argument: Option<u32>,
    ) -> SourceVariableId {
        let variable = SourceVariable {
            name: record.text(0).trim_start_matches("_arg_").to_owned(),
            ty: record.id(1).and_then(|id| self.source_type(info, id)),
            scope: record.id(5).and_then(|id| self.scope(info, id)),
            line: record.number(3),
            argument,
        };
        info.variables.push(variable)
    }

    /// The source variable of each parameter. Positions cannot be used to match the two, because an
    /// optimiser drops unused parameters.
    pub fn parameters(
        &mut self,
        info: &mut DebugInfo,
        function: &Function<'a>,
    ) -> FxHashMap<Id, SourceVariableId> {
        let params = function.params.iter().filter_map(|param| param.get(1));
        let mut stands_for: FxHashMap<Id, Id> = params.map(|id| (id, id)).collect();
        let (mut cast_from, mut found) = (FxHashMap::default(), FxHashMap::default());
        for &inst in function.body.iter().skip(1).take_while(|inst| inst.op != Op::Label) {
            match (inst.op, inst.words, Record::of(self.object, inst)) {
                (Op::PtrCastToGeneric | Op::Bitcast, &[_, result, source], _) => {
                    cast_from.insert(result, *cast_from.get(&source).unwrap_or(&source));
                }
                (Op::Store, &[home, value, ..], _) if stands_for.get(&value) == Some(&value) => {
                    stands_for.entry(*cast_from.get(&home).unwrap_or(&home)).or_insert(value);
                }
                (.., Some(Record { code: code::DECLARE | code::VALUE, operands, .. })) => {
                    let &[variable, place, ..] = operands else { continue };
                    let place = cast_from.get(&place).unwrap_or(&place);
                    if let Some(&param) = stands_for.get(place)
                        && let Some(variable) = self.local(info, variable)
                    {
                        found.entry(param).or_insert(variable);
                    }
                }
                _ => {}
            }
        }
        self.match_structs(info, function, &mut found);
        found
    }

    /// Matches struct parameters to source variables by order and size, since DPC++ does not link
    /// them.
    fn match_structs(
        &mut self,
        info: &mut DebugInfo,
        function: &Function<'a>,
        found: &mut FxHashMap<Id, SourceVariableId>,
    ) {
        const MOST: usize = 256;
        let ids = self.own_scope(function).and_then(|scope| self.arguments.get(&scope)).cloned();
        let ids = ids.into_iter().flatten().take(MOST);
        let all: Vec<_> = ids.filter_map(|id| self.local(info, id)).collect();
        self.complete_captures(info, function, &all);
        let number = |variable: &SourceVariableId| info.variables[*variable].argument;
        let params =
            function.params.iter().filter_map(|param| Some((param.get(0)?, param.get(1)?)));
        let params: Vec<_> = params.take(MOST).collect();
        for (index, &(ty, id)) in params.iter().enumerate() {
            if found.contains_key(&id) || !self.object.is_by_value(id) {
                continue;
            }
            let bytes =
                self.object.ty(ty).and_then(|ty| self.object.pointee(ty)).map(|it| it.bytes);
            let known = |param: &(Id, Id)| found.get(&param.1).and_then(number);
            let after = params[..index].iter().rev().find_map(known);
            let before = params[index..].iter().find_map(known).or(Some(u32::MAX));
            let mut candidates = all.iter().filter(|&variable| {
                let size = info.variables[*variable].ty.map(|ty| info.size_of(ty));
                let is_in_place = match all.len() == params.len() {
                    true => number(variable) == Some(index as u32 + 1),
                    false => after < number(variable) && number(variable) < before,
                };
                is_in_place && size == bytes.clone().ok()
            });
            if let (Some(&only), None) = (candidates.next(), candidates.next()) {
                found.insert(id, only);
            }
        }
    }

    /// Takes missing parameter types from the kernel's function object. DPC++ passes a captured
    /// struct that holds pointers as a generated type, which has no debug information.
    fn complete_captures(
        &mut self,
        info: &mut DebugInfo,
        function: &Function<'a>,
        parameters: &[SourceVariableId],
    ) -> Option<()> {
        let object = *self.function_objects.get(&self.own_scope(function)?)?;
        let object = self.source_type(info, object)?;
        let SourceType::Record { members, .. } = info.resolve(object).clone() else { return None };
        for &parameter in parameters {
            let SourceVariable { ref name, ty, .. } = info.variables[parameter];
            if ty.is_none_or(|ty| matches!(info.resolve(ty), SourceType::Opaque { .. }))
                && let Some(member) = members.iter().find(|member| member.name == *name)
            {
                info.variables[parameter].ty = Some(member.ty);
            }
        }
        Some(())
    }

    /// Whether the declared memory holds only the variable's address, as for a class passed by
    /// value.
    pub fn is_indirect(&self, binding: Record) -> bool {
        let Some(expression) = binding.record(2) else { return false };
        let operations = (0..expression.operands.len()).filter_map(|it| expression.record(it));
        let codes = operations.map(|operation| operation.number(0));
        codes.filter(|code| !matches!(*code, CONSTANT | SWAP | ADDRESS_SPACE_DEREF)).eq([DEREF])
    }

    /// The byte offset in its source variable at which a declared or bound value starts. `None` if
    /// the variable would have to be computed from the value.
    pub fn fragment_offset(&self, binding: Record) -> Option<u32> {
        let (mut offset, mut constants) = (0, 0);
        let Some(expression) = binding.record(2) else { return Some(0) };
        for index in 0..expression.operands.len().min(16) {
            let operation = expression.record(index)?;
            match operation.number(0) {
                FRAGMENT => offset = operation.number(1) / 8,
                CONSTANT => constants += 1,
                ADDRESS_SPACE_DEREF => constants -= 1,
                SWAP | STACK_VALUE => {}
                _ => return None,
            }
        }
        (constants == 0).then_some(offset)
    }
}
