//! How the device runs and checks every launch.

use clscope_report::Filter;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The launching thread is one of them.
    pub threads: usize,
    /// For kernels that require none. At most 128.
    pub sub_group_size: u32,
    /// Stores of one value race too.
    pub uniform_writes: bool,
    /// Send every access through the slow path and prove no check needless, to test the rest.
    pub unoptimised: bool,
    /// Take every shortcut at the first chance, even in the shortest launch, to test them.
    pub eager: bool,
    /// Count what each line would cost on a GPU.
    pub profile: bool,
    /// The findings that the user may have left out.
    pub filters: Vec<Filter>,
}
