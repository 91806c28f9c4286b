//! Samplers.

use super::pointer;
use super::prelude::*;
use crate::core::context::Sampler;

fn create(
    context: Arc<Context>,
    [normalized, addressing, filter]: [u32; 3],
    properties: Vec<u64>,
) -> Result<Handle<Sampler>> {
    let is_mode = (CL_ADDRESS_NONE..=CL_ADDRESS_MIRRORED_REPEAT).contains(&addressing);
    ensure!(is_mode, CL_INVALID_VALUE, "{addressing:#x} is not an addressing mode");
    let is_filter = matches!(filter, CL_FILTER_NEAREST | CL_FILTER_LINEAR);
    ensure!(is_filter, CL_INVALID_VALUE, "{filter:#x} is not a filter mode");
    ensure!(normalized <= CL_TRUE, CL_INVALID_VALUE, "{normalized} is not CL_TRUE or CL_FALSE");
    Ok(Handle::new(Sampler {
        context,
        normalized: normalized == CL_TRUE,
        addressing,
        filter,
        properties,
    }))
}

pub fn clCreateSampler(
    context: Handle<Context>,
    normalized: cl_bool,
    addressing: u32,
    filter: u32,
) -> Result<Handle<Sampler>> {
    create(context.get()?, [normalized, addressing, filter], Vec::new())
}

pub fn clCreateSamplerWithProperties(
    context: Handle<Context>,
    properties: In<u64>,
) -> Result<Handle<Sampler>> {
    let (context, properties) = (context.get()?, properties.properties());
    if let Some(name) = pointer::repeated_name(&properties) {
        fail!(CL_INVALID_VALUE, "the property {name:#x} is given twice");
    }
    let mut modes = [CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST];
    for (name, value) in pointer::pairs(&properties) {
        match name as u32 {
            CL_SAMPLER_NORMALIZED_COORDS => modes[0] = value as u32,
            CL_SAMPLER_ADDRESSING_MODE => modes[1] = value as u32,
            CL_SAMPLER_FILTER_MODE => modes[2] = value as u32,
            _ => fail!(CL_INVALID_VALUE, "{name:#x} is no property"),
        }
    }
    create(context, modes, properties)
}

/// The sampler as OpenCL C's `CLK_*` bits.
pub fn kernel_value(sampler: &Sampler) -> u32 {
    let filter = 0x10 << (sampler.filter - CL_FILTER_NEAREST);
    u32::from(sampler.normalized) | (sampler.addressing - CL_ADDRESS_NONE) << 1 | filter
}

object_functions!(Sampler: retain clRetainSampler, release clReleaseSampler, query clGetSamplerInfo);

impl Info for Sampler {
    fn info(&self, handle: Handle<Self>, name: u32) -> Result<Answer> {
        Ok(match name {
            CL_SAMPLER_REFERENCE_COUNT => handle.references().into(),
            CL_SAMPLER_CONTEXT => Handle::of(&*self.context).into(),
            CL_SAMPLER_NORMALIZED_COORDS => self.normalized.into(),
            CL_SAMPLER_ADDRESSING_MODE => self.addressing.into(),
            CL_SAMPLER_FILTER_MODE => self.filter.into(),
            CL_SAMPLER_PROPERTIES => Answer::list(self.properties.clone()),
            _ => unknown_query(name)?,
        })
    }
}
