//! Joins objects by their symbols, and lowers what the kernels can reach.

use std::collections::hash_map::Entry;

use clscope_ir::{Function, FunctionId, GlobalId, Language, Module, Op, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::binary::Id;
use crate::debug::DebugReader;
use crate::object::Object;
use crate::{Error, Options, Result, lower, malformed, names, sycl};

/// An id in one of the objects.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Item {
    pub unit: usize,
    pub id: Id,
}

#[derive(PartialEq, Eq)]
pub struct Signature {
    pub params: Vec<Type>,
    pub results: Vec<Type>,
}

pub struct Linker<'a> {
    pub objects: &'a [Object<'a>],
    pub debug: Vec<DebugReader<'a>>,
    pub module: Module,
    pub numeric: bool,
    pub allows_external: bool,
    pub globals: FxHashMap<Item, GlobalId>,
    pub pending_globals: Vec<(Item, GlobalId)>,
    /// Constant arrays that repeat one byte, by which llvm-spirv spells `memset`.
    pub repeated_bytes: FxHashMap<GlobalId, u8>,
    symbols: FxHashMap<String, (Item, bool)>,
    functions: FxHashMap<Item, FunctionId>,
    pending_functions: Vec<(Item, FunctionId)>,
    /// The work that is left to us. A few words can ask for any number of scalars.
    budget: u64,
}

pub fn link<'a>(objects: &'a [Object<'a>], options: &Options) -> Result<Module> {
    let mut linker = Linker {
        objects,
        debug: objects.iter().map(DebugReader::new).collect(),
        module: Module::default(),
        numeric: options.numeric,
        allows_external: options.allows_external,
        globals: FxHashMap::default(),
        pending_globals: Vec::new(),
        repeated_bytes: FxHashMap::default(),
        symbols: FxHashMap::default(),
        functions: FxHashMap::default(),
        pending_functions: Vec::new(),
        budget: (1 << 20) + 64 * objects.iter().map(|object| object.words as u64).sum::<u64>(),
    };
    linker.module.optimised = options.optimised && !objects.iter().all(Object::is_unoptimised);
    if objects.iter().any(Object::is_sycl) {
        linker.module.language = Language::Sycl;
    }
    linker.export_symbols()?;
    linker.add_host_variables()?;
    linker.add_kernels()?;
    while let Some((item, id)) = linker.pending_functions.pop() {
        linker.module.functions[id] = lower::function(&mut linker, item)?;
    }
    while let Some((item, id)) = linker.pending_globals.pop() {
        linker.initialise(item, id)?;
    }
    refuse_recursion(&linker.module)?;
    if linker.module.language == Language::Sycl {
        sycl::place_kernels(&mut linker.module);
    }
    Ok(linker.module.validated("the SPIR-V reader"))
}

impl Linker<'_> {
    fn export_symbols(&mut self) -> Result<()> {
        for (unit, object) in self.objects.iter().enumerate() {
            for &id in &object.linked {
                let Some(linkage) = object.linkage(id).filter(|it| !it.is_import) else { continue };
                let new = (Item { unit, id }, linkage.is_weak);
                match self.symbols.entry(linkage.name) {
                    Entry::Vacant(entry) => drop(entry.insert(new)),
                    Entry::Occupied(entry) if new.1 || entry.get().0.unit == unit => {}
                    Entry::Occupied(mut entry) if entry.get().1 => drop(entry.insert(new)),
                    Entry::Occupied(entry) => {
                        let name = names::demangle(entry.key());
                        return Err(Error::Link(format!("`{name}` is defined twice")));
                    }
                }
            }
        }
        Ok(())
    }

    /// The definition that an id stands for, if there is one.
    pub fn resolve(&self, item: Item) -> Option<Item> {
        match self.objects[item.unit].linkage(item.id) {
            Some(linkage) if linkage.is_import || linkage.is_weak => {
                self.symbols.get(&linkage.name).map(|&(definition, _)| definition)
            }
            _ => Some(item),
        }
    }

    pub fn undefined(&self, item: Item) -> Error {
        let name = names::demangle(&self.objects[item.unit].symbol(item.id));
        Error::Link(format!("`{name}` is used but not defined"))
    }

    /// The handle of a defined function, which will be lowered.
    pub fn function(&mut self, item: Item) -> FunctionId {
        *self.functions.entry(item).or_insert_with(|| {
            let id = self.module.functions.push(Function::new(""));
            self.pending_functions.push((item, id));
            id
        })
    }

    pub fn signature(&mut self, item: Item) -> Result<Signature> {
        let object = &self.objects[item.unit];
        let function = object.function(item.id)?;
        let mut params = Vec::new();
        for param in &function.params {
            let ty = object.ty(param.word(0)?)?;
            params.extend(ty.flatten()?);
            self.spend(ty.nodes)?;
        }
        Ok(Signature { params, results: object.ty(function.header.word(0)?)?.flatten()? })
    }

    pub fn spend(&mut self, work: u64) -> Result<()> {
        let left = self.budget.checked_sub(work);
        self.budget = left.ok_or_else(|| malformed("it expands to far more than its size"))?;
        Ok(())
    }
}

fn refuse_recursion(module: &Module) -> Result<()> {
    let (mut open, mut done) = (FxHashSet::default(), FxHashSet::default());
    let mut stack: Vec<_> = module.functions.keys().map(|id| (id, false)).collect();
    while let Some((id, is_leaving)) = stack.pop() {
        if is_leaving {
            done.insert(id);
        } else if !done.contains(&id) {
            if !open.insert(id) {
                return Err(Error::Recursion(module.functions[id].name.clone()));
            }
            stack.push((id, true));
            for (_, inst) in module.functions[id].insts() {
                if let Op::Call(callee) = inst.op {
                    stack.push((callee, false));
                }
            }
        }
    }
    Ok(())
}
