//! Tests the reader on SPIR-V from the real compiler.

mod fuzz;

use clscope_compiler::{BuildOptions, compile};
use clscope_ir::{Module, Op};
use clscope_spirv::{Error, Options, read};

fn spirv(source: &str, options: &str) -> Vec<u8> {
    let compiled = compile(source, &BuildOptions::parse(options).unwrap(), &[]);
    compiled.unwrap_or_else(|error| panic!("{error}")).spirv
}

/// Also walks every debug type, which would hang or panic on a type that contains itself.
fn assert_valid(module: &Module) {
    module.validate().unwrap();
    for ty in module.debug.types.keys() {
        module.debug.layout(ty);
        module.debug.path(ty, 5, 1);
    }
}

fn link(sources: &[&str], options: &str) -> Result<Module, Error> {
    let objects: Vec<_> = sources.iter().map(|source| spirv(source, options)).collect();
    let objects: Vec<_> = objects.iter().map(Vec::as_slice).collect();
    read(&objects, &Options::default()).inspect(assert_valid)
}

fn unsupported(module: &Module) -> Vec<String> {
    let insts = module.functions.values().flat_map(|function| function.insts());
    let name = |op: &Op| if let Op::Unsupported(name) = op { Some(name.to_string()) } else { None };
    insts.filter_map(|(_, inst)| name(&inst.op)).collect()
}

#[test]
fn the_whole_language_is_supported() {
    let module = link(&[include_str!("everything.cl")], "-cl-std=CL3.0").unwrap();
    assert_eq!(unsupported(&module), [""; 0]);
    let names: Vec<_> = module.kernels.iter().map(|kernel| kernel.name.as_str()).collect();
    assert_eq!(names, ["memory", "numbers", "together", "images"]);
    let types: Vec<_> = module.kernels[3].parameters.iter().map(|it| &it.type_name).collect();
    assert_eq!(types, ["image2d_t", "image3d_t", "sampler_t"]);
}

#[test]
fn parts_of_variables_have_their_source_names() {
    let source = "typedef struct { char tag; int items[2][3]; float4 v; } S;
                  kernel void k(S s, global const S *p) {}";
    let Module { kernels, debug, .. } = link(&[source], "").unwrap();
    let [s, p] = [0, 1].map(|index| kernels[0].parameters[index].source_type.unwrap());
    assert_eq!(debug.type_name(p), "global S*");
    assert_eq!(debug.path(s, 24, 4), ".items[1][2]");
    assert_eq!(debug.path(s, 16, 12), ".items[1]");
    assert_eq!(debug.path(s, 40, 4), ".v.z");
    assert_eq!(debug.path(s, 0, 8), "");
    let expected = "`S` has 48 bytes
  offset   0, size   1: char tag
  offset   1, size   3: (padding)
  offset   4, size  24: int[2][3] items
  offset  28, size   4: (padding)
  offset  32, size  16: float4 v";
    assert_eq!(debug.layout(s), expected);
}

#[test]
fn objects_are_linked_by_name() {
    let user = "int twice(int); extern constant int start;
                kernel void k(global int *out) { *out = twice(start); }";
    let library = "constant int start = 21; int twice(int x) { return 2 * x; }
                   int never(int); int unused(int x) { return never(x); }";
    let module = link(&[user, library], "").unwrap();
    assert_eq!(module.globals.values().next().unwrap().contents, [21, 0, 0, 0]);

    let failure = |sources: &[&str]| link(sources, "").unwrap_err().to_string();
    assert_eq!(failure(&[user]), "`start` is used but not defined");
    assert_eq!(failure(&[user, library, library]), "`start` is defined twice");
    let other = "constant int start = 1; float twice(float x) { return x; }";
    assert_eq!(failure(&[user, other]), "`twice` is called with other types than it has");
}

#[test]
fn a_constant_may_be_longer_than_an_instruction() {
    let bytes: Vec<u8> = (0..70_000).map(|index| (index % 251 + 1) as u8).collect();
    let list = format!("{bytes:?}").replace('[', "{").replace(']', "}");
    let source =
        format!("constant uchar t[] = {list}; kernel void k(global int *p) {{ *p = t[*p]; }}");
    assert!(link(&[&source], "").unwrap().globals.values().next().unwrap().contents == bytes);
}

#[test]
fn an_unknown_instruction_is_named_and_spares_the_rest() {
    let mut bytes = spirv("kernel void k(global int *p) { p[0] *= p[1]; }", "");
    let multiply = (5 << 16 | 132u32).to_le_bytes();
    let word = bytes.as_chunks_mut().0.iter_mut().find(|word| **word == multiply).unwrap();
    word[0] = 146;
    let module = read(&[&bytes], &Options::default()).unwrap();
    assert_eq!(unsupported(&module), ["OpMatrixTimesMatrix"]);
}
