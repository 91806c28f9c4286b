//! The launch of a kernel file: sizes from the command line, and free arguments.

use anyhow::{Context, Result, bail, ensure};
use clscope_ir::{Kernel, ParameterKind, Space};
use clscope_report::{ArgumentShape, BufferShape, LaunchShape};

use super::KernelLaunches;
use crate::options::bytes;

/// With no more work-items than this, neither an id nor its product with a size can wrap around.
const MOST_ITEMS: u64 = 1 << 48;

#[derive(clap::Args)]
#[command(
    next_help_heading = "The launch of a kernel file (up to three numbers each, such as 16,16)"
)]
pub struct Sizes {
    /// Work-items in a work-group [default: the kernel's reqd_work_group_size]
    #[arg(long, value_name = "N,...", value_parser = extent)]
    local_size: Option<Extent>,
    /// Work-groups in the launch
    #[arg(long, value_name = "N,...", value_parser = extent, conflicts_with = "global_size")]
    num_groups: Option<Extent>,
    /// Work-items in the launch
    #[arg(long, value_name = "N,...", value_parser = extent)]
    global_size: Option<Extent>,
    /// The size of a pointer argument's memory, without which its bounds are not checked; may be repeated
    #[arg(long, value_name = "ARG=BYTES", value_parser = buffer_size)]
    buffer_size: Vec<(String, u64)>,
}

#[derive(Clone, Copy)]
struct Extent {
    sizes: [u64; 3],
    dimensions: u32,
}

fn extent(text: &str) -> Result<Extent, &'static str> {
    let number = |word: &str| word.trim().parse().ok().filter(|&size: &u64| size > 0);
    let numbers: Option<Vec<u64>> = text.split(',').map(number).collect();
    let numbers = numbers.filter(|numbers| numbers.len() <= 3);
    let numbers = numbers.ok_or("expected one to three numbers above 0, such as 64 or 16,16")?;
    let sizes = std::array::from_fn(|axis| numbers.get(axis).copied().unwrap_or(1));
    Ok(Extent { sizes, dimensions: numbers.len() as u32 })
}

fn buffer_size(text: &str) -> Result<(String, u64), &'static str> {
    let (name, size) =
        text.split_once('=').ok_or("expected a name and a size, such as out=4096")?;
    Ok((name.trim().to_owned(), bytes(size.trim())?))
}

impl Sizes {
    pub fn is_empty(&self) -> bool {
        self.local_size.or(self.num_groups).or(self.global_size).is_none()
            && self.buffer_size.is_empty()
    }

    pub(super) fn check_names(&self, kernels: &[KernelLaunches]) -> Result<()> {
        for (wanted, _) in &self.buffer_size {
            let mut parameters = kernels.iter().flat_map(|launched| &launched.kernel().parameters);
            let is_found = parameters
                .any(|it| it.name == *wanted && matches!(it.kind, ParameterKind::Pointer { .. }));
            ensure!(is_found, "--buffer-size: no kernel has a pointer argument called `{wanted}`");
        }
        Ok(())
    }

    pub(super) fn launch(
        &self,
        kernel: &Kernel,
        needs_uniform_groups: bool,
    ) -> Result<LaunchShape> {
        let name = &kernel.display_name;
        let local = match (self.local_size, kernel.required_group_size) {
            (Some(given), Some([x, y, z])) if given.sizes != [x, y, z] => {
                bail!("kernel `{name}` requires a local size of {x},{y},{z}")
            }
            (Some(given), _) => given,
            (None, Some(sizes)) if !sizes.contains(&0) => Extent { sizes, dimensions: 1 },
            _ => bail!(
                "give the launch of kernel `{name}`, as in `--local-size 64 --num-groups 4096`"
            ),
        };
        let outer = self
            .global_size
            .or(self.num_groups)
            .context("give `--num-groups` or `--global-size` too")?;
        let per_unit = if self.global_size.is_some() { [1; 3] } else { local.sizes };
        let global: [u64; 3] =
            std::array::from_fn(|axis| outer.sizes[axis].saturating_mul(per_unit[axis]));
        let is_uniform = (0..3).all(|axis| global[axis].is_multiple_of(local.sizes[axis]));
        ensure!(
            is_uniform || !needs_uniform_groups,
            "before OpenCL C 2.0, the local size must divide the global size"
        );

        let argument = |(memory, parameter): (u32, &clscope_ir::Parameter)| {
            let bytes =
                self.buffer_size.iter().rfind(|(name, _)| *name == parameter.name).map(|it| it.1);
            let buffer = BufferShape { memory, start: 0, bytes, offset: 0 };
            match parameter.kind {
                ParameterKind::Value { .. } | ParameterKind::Sampler => {
                    ArgumentShape::Value { bytes: None, pointers: Vec::new() }
                }
                ParameterKind::Pointer { space: Space::Local, .. } => ArgumentShape::Local(bytes),
                ParameterKind::Pointer { .. } => ArgumentShape::Buffer(buffer),
                ParameterKind::Image { .. } => ArgumentShape::Image(buffer, None),
            }
        };
        let spread = global.iter().rposition(|&size| size > 1).map_or(1, |axis| axis as u32 + 1);
        let launch = LaunchShape {
            dimensions: local.dimensions.max(outer.dimensions).max(spread),
            offset: [0; 3],
            global,
            local: local.sizes,
            arguments: (0..).zip(&kernel.parameters).map(argument).collect(),
        };
        let is_sane =
            launch.items() <= MOST_ITEMS && local.sizes.iter().all(|&size| size <= MOST_ITEMS);
        ensure!(is_sane, "a launch may have at most 2^48 work-items");
        Ok(launch)
    }
}
