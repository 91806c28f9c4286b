//! Builds a launch's program.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use anyhow::Result;
use clscope_compiler::BuildOptions;
use opencl_sys::cl_program;

use super::Host;
use crate::{Element, Launch, Signature, Unit, Value, call, create};

impl Host<'_> {
    /// None if the compiler or the linker rejects it.
    pub(super) fn build(&self, units: &[Unit]) -> Result<Option<cl_program>> {
        let (api, mut objects) = (self.api, Vec::new());
        for unit in units {
            let (program, options) = (self.load(unit)?, self.options(unit)?);
            let (options, none) = (options.as_ptr(), null_mut());
            if units.len() == 1 {
                let built = call!(api, clBuildProgram(program, 0, null(), options, None, none));
                return Ok(built.is_ok().then_some(program));
            }
            let compiled = call!(
                api,
                clCompileProgram(program, 0, null(), options, 0, null(), null_mut(), None, none)
            );
            objects.extend(compiled.is_ok().then_some(program));
        }
        if objects.len() < units.len() {
            return Ok(None);
        }
        let (context, count, list) = (self.context, objects.len() as u32, objects.as_ptr());
        Ok(create!(api, clLinkProgram(context, 0, null(), null(), count, list, None, null_mut()))
            .ok())
    }

    /// The type of a buffer that the real driver knew only by a typedef's or a struct's name.
    pub(super) fn element_in_source(&self, launch: &Launch, wanted: usize) -> Option<Element> {
        let compile = |unit: &Unit| {
            let code = self.capture.read(&unit.code).ok().filter(|_| !unit.is_spirv())?;
            let options = BuildOptions::parse(self.options(unit).ok()?.to_str().ok()?).ok()?;
            Some(
                clscope_compiler::compile(&String::from_utf8_lossy(&code), &options, &[])
                    .ok()?
                    .spirv,
            )
        };
        let modules = launch.units.iter().map(compile).collect::<Option<Vec<_>>>()?;
        let signatures = Signature::all_in(&modules.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let (_, signature) = signatures.into_iter().find(|it| it.0 == launch.kernel)?;
        let index = launch.arguments.iter().position(|argument| {
            matches!(argument.value, Value::Object { memory } | Value::SubBuffer { memory, .. } if memory == wanted)
        })?;
        signature.parameters.get(index)?.pointer_at(0)?.element
    }

    fn load(&self, unit: &Unit) -> Result<cl_program> {
        let (api, mut code) = (self.api, self.capture.read(&unit.code)?);
        let length = code.len();
        // A length of zero means that the text ends at a zero byte.
        code.push(0);
        if !unit.is_spirv() {
            let mut text = code.as_ptr().cast();
            return Ok(create!(
                api,
                clCreateProgramWithSource(self.context, 1, &raw mut text, &length)
            )?);
        }
        let program =
            create!(api, clCreateProgramWithIL(self.context, code.as_ptr().cast(), length))?;
        for (id, bytes) in &unit.specializations {
            let (size, value) = (bytes.len(), bytes.as_ptr().cast());
            call!(api, clSetProgramSpecializationConstant(program, *id, size, value))?;
        }
        Ok(program)
    }

    /// The saved headers come before whatever this machine has in the program's own folders.
    fn options(&self, unit: &Unit) -> Result<CString> {
        let include = unit.include_folder.as_ref().map(|folder| {
            let path = self.capture.folder.join(folder).to_string_lossy().into_owned();
            format!("-I \"{}\" ", path.replace('\\', "\\\\").replace('"', "\\\""))
        });
        Ok(CString::new(include.unwrap_or_default() + &unit.options)?)
    }
}
