//! Saves one launch: its inputs before it is enqueued, and its results afterwards.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use clscope_capture::{Argument, Element, File, Launch, Memory, MemoryKind, Parameter, Pointer};
use clscope_capture::{Signature, Value, Writer, words};
use clscope_opencl_client::{query, text};
use opencl_sys::*;
use parking_lot::Mutex;

use super::memory::{DeviceMemory, SubBuffer, channel};
use super::{Enqueue, Program, STATE, SetArgument};
use crate::hook::Handle;
use crate::{Record, Selection, record_file};

/// The writer, and the number of the last launch folder that this process created.
static WRITER: Mutex<Option<(Writer, u64)>> = Mutex::new(None);

pub struct Snapshot<'a> {
    selection: &'a Selection,
    folder: u64,
    launch: Launch,
    /// Where each entry of `launch.memory` is on the device.
    sources: Vec<DeviceMemory>,
    indices: HashMap<Handle, usize>,
}

pub fn bytes_written() -> u64 {
    WRITER.lock().as_ref().map_or(0, |(writer, _)| writer.bytes_written)
}

fn with_writer<T>(selection: &Selection, write: impl FnOnce(&mut (Writer, u64)) -> T) -> T {
    write(WRITER.lock().get_or_insert_with(|| (Writer::new(selection.folder.clone()), 0)))
}

impl<'a> Snapshot<'a> {
    pub fn before(
        call: &Enqueue,
        selection: &'a Selection,
        program: &Program,
        signature: Signature,
        number: u64,
    ) -> Result<Snapshot<'a>> {
        let units = with_writer(selection, |(writer, _)| program.save(writer))?;
        call.wait_for_earlier_commands()?;
        let folder = with_writer(selection, |(writer, last)| {
            writer.create_launch_folder(*last).inspect(|number| *last = *number)
        })?;
        let given = |sizes: &[usize]| (!sizes.is_empty()).then(|| sizes.to_vec());
        let launch = Launch {
            name: signature.name,
            kernel: call.vendor.symbol_of(call.kernel),
            device: call.vendor.device_of(call.queue).1,
            finished: false,
            global_offset: given(call.sizes[0]),
            global_size: call.sizes[1].to_vec(),
            local_size: given(call.sizes[2]),
            arguments: Vec::new(),
            memory: Vec::new(),
            number,
            units,
        };
        let (sources, indices) = Default::default();
        let mut snapshot = Snapshot { selection, folder, launch, sources, indices };
        if let Err(error) = snapshot.save_inputs(call, &signature.parameters) {
            snapshot.withdraw();
            return Err(error);
        }
        snapshot.publish();
        Ok(snapshot)
    }

    pub fn after(mut self, call: &Enqueue) -> Result<()> {
        call.wait_for(&[]).context("the kernel did not end well")?;
        for index in 0..self.sources.len() {
            let contents = call.read(self.sources[index])?;
            self.launch.memory[index].after = Some(self.save(index, "after", &contents)?);
        }
        self.launch.finished = true;
        self.publish();
        Ok(())
    }

    /// Drops a launch that did not run. Its arrays stay on disk, since later launches may share
    /// them.
    pub fn withdraw(self) {
        record_file::write(&Record::Captured { folder: self.folder, launch: None });
    }

    fn publish(&self) {
        let launch = serde_json::to_string(&self.launch).ok();
        record_file::write(&Record::Captured { folder: self.folder, launch });
    }

    fn save_inputs(&mut self, call: &Enqueue, parameters: &[Parameter]) -> Result<()> {
        let (api, kernel) = (&call.vendor.api, call.kernel);
        let set = STATE.lock().kernels.get(&(kernel as usize)).cloned().unwrap_or_default();
        let context = query!(api, clGetKernelInfo(kernel, CL_KERNEL_CONTEXT) as usize)?;
        for index in 0..query!(api, clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS) as u32)? {
            let parameter = call.parameter(index, parameters.get(index as usize));
            let name = parameter.name.clone();
            let given =
                set.arguments.get(&index).with_context(|| format!("`{name}` is not set"))?;
            let value = self.argument(call, context, given, &parameter);
            let value = value.with_context(|| format!("cannot save `{name}`"))?;
            self.launch.arguments.push(Argument { name, value });
        }
        for address in set.indirect {
            self.follow(context, address, &untyped(format!("shared{}", self.sources.len())));
        }
        // Saved memory may hold pointers to further shared memory, so the list grows during the
        // loop.
        for index in 0.. {
            let Some(&source) = self.sources.get(index) else { break };
            let name = self.launch.memory[index].name.clone();
            let contents = call.read(source).with_context(|| format!("cannot read `{name}`"))?;
            self.launch.memory[index].before = self.save(index, "before", &contents)?;
            let lowest = STATE.lock().shared.first_key_value().map_or(u64::MAX, |(&at, _)| at);
            let highest =
                STATE.lock().shared.last_key_value().map_or(0, |(at, it)| at + it.size as u64);
            for address in words(&contents).filter(|word| (lowest..=highest).contains(word)) {
                self.follow(context, address, &untyped(format!("shared{}", self.sources.len())));
            }
        }
        Ok(())
    }

    fn argument(
        &mut self,
        call: &Enqueue,
        context: usize,
        given: &SetArgument,
        parameter: &Parameter,
    ) -> Result<Value> {
        let nameless = untyped(parameter.name.clone());
        let pointer = |offset| parameter.pointer_at(offset).unwrap_or(&nameless);
        let object = match given {
            &SetArgument::Object(object) => object as cl_mem,
            SetArgument::Plain(value) => {
                match value {
                    &Value::Pointer { address } => self.follow(context, address, pointer(0)),
                    Value::Value { bytes } => {
                        (words(bytes).zip((0..).step_by(8))).for_each(|(address, offset)| {
                            self.follow(context, address, pointer(offset))
                        })
                    }
                    _ => {}
                }
                return Ok(value.clone());
            }
        };
        ensure!(STATE.lock().objects.contains(&(object as usize)), "it has been released");
        Ok(match call.sub_buffer(object)? {
            Some(SubBuffer { parent, flags, offset, size }) => {
                let memory = self.add(call.describe(parent)?, pointer(0));
                Value::SubBuffer { memory, flags, offset, size }
            }
            None => Value::Object { memory: self.add(call.describe(object)?, pointer(0)) },
        })
    }

    /// Adds the shared allocation that holds an address or ends at it, if there is one.
    fn follow(&mut self, context: usize, address: u64, pointer: &Pointer) {
        let found = STATE.lock().shared.range(..=address).next_back().map(|(&at, &it)| (at, it));
        if let Some((start, shared)) = found
            && address - start <= shared.size as u64
            && shared.context == context
        {
            let (handle, kind) = (start as Handle, MemoryKind::Shared { address: start });
            self.add(
                DeviceMemory { handle, kind, size: shared.size, is_usm: shared.is_usm },
                pointer,
            );
        }
    }

    fn add(&mut self, source: DeviceMemory, pointer: &Pointer) -> usize {
        *self.indices.entry(source.handle).or_insert_with(|| {
            let element = match source.kind {
                MemoryKind::Image(image) => channel(image),
                _ => pointer.element.filter(|it| source.size.is_multiple_of(it.bytes())),
            };
            self.launch.memory.push(Memory {
                name: pointer.name.clone(),
                kind: source.kind,
                size: source.size,
                before: File { path: String::new(), blake3: None },
                after: None,
                element,
            });
            self.sources.push(source);
            self.sources.len() - 1
        })
    }

    fn save(&self, index: usize, when: &str, contents: &[u8]) -> Result<File> {
        let memory = &self.launch.memory[index];
        let name: String = memory
            .name
            .chars()
            .filter(|&c| c.is_ascii_alphanumeric() || c == '_')
            .take(60)
            .collect();
        let path = format!("launch-{}/{index}-{name}.{when}.npy", self.folder);
        let file =
            with_writer(self.selection, |(writer, _)| writer.array(path.clone(), memory, contents));
        file.with_context(|| format!("cannot write {path}"))
    }
}

fn untyped(name: String) -> Pointer {
    Pointer { offset: 0, name, element: None }
}

impl Enqueue<'_> {
    /// A parameter's name and type, from the module's debug information or else from the driver.
    fn parameter(&self, index: u32, known: Option<&Parameter>) -> Parameter {
        if let Some(known) = known.filter(|known| !known.name.is_empty()) {
            return known.clone();
        }
        let ask =
            |name| query!(self.vendor.api, clGetKernelArgInfo(self.kernel, index, name)).map(text);
        let name = ask(CL_KERNEL_ARG_NAME).ok().filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| format!("arg{index}"));
        let element = ask(CL_KERNEL_ARG_TYPE_NAME).ok().and_then(|ty| Element::of_type(&ty));
        Parameter { pointers: vec![Pointer { element, ..untyped(name.clone()) }], name }
    }
}
