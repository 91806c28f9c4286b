use clscope_builtins::printf::{self, Argument};
use clscope_ir::Type;

fn print(format: &str, arguments: &[Argument]) -> String {
    let mut out = Vec::new();
    match printf::format(format.as_bytes(), arguments, &mut |_| b"text".into(), &mut out) {
        Ok(()) => String::from_utf8(out).unwrap(),
        Err(mismatch) => mismatch.to_string(),
    }
}

fn scalar(ty: Type, bits: u64) -> Argument {
    Argument { ty, lanes: vec![bits & ty.mask()] }
}

#[test]
fn integers_print_as_in_c() {
    for (format, value, expected) in [
        ("%d|", -5i64, "-5|"),
        ("%+05d", 42, "+0042"),
        ("%-6.3i|", 7, "007   |"),
        ("%06.3d", -7, "  -007"),
        ("%.0d", 0, ""),
        ("%#x", 0, "0"),
        ("%#06X", 255, "0X00FF"),
        ("%#o", 8, "010"),
        ("%hhd", 200, "-56"),
        ("%u", -1, "4294967295"),
        ("%ld", -1, "-1"),
        ("%3c%%", 65, "  A%"),
    ] {
        assert_eq!(print(format, &[scalar(Type::I32, value as u64)]), expected, "{format}");
    }
}

#[test]
fn floats_print_as_in_c() {
    for (format, value, expected) in [
        ("%f", 1.5, "1.500000"),
        ("%.0f", 2.5, "2"),
        ("%.0f", 100.0, "100"),
        ("%#.0f", 3.0, "3."),
        ("%08.2f", -1.25, "-0001.25"),
        ("%E", 12345.678, "1.234568E+04"),
        ("%g", 100000.0, "100000"),
        ("%g", 999999.5, "1e+06"),
        ("%g", 0.00001234, "1.234e-05"),
        ("%#.3g", 1.0, "1.00"),
        ("%g", -0.0, "-0"),
        ("%a", 1.0, "0x1p+0"),
        ("%.1a", 1.999, "0x2.0p+0"),
        ("%.6A", 0.1, "0X1.99999AP-4"),
        ("%a", 5e-324, "0x0.0000000000001p-1022"),
        ("%06F", f64::NEG_INFINITY, "  -INF"),
        ("%e", f64::NAN, "nan"),
    ] {
        assert_eq!(print(format, &[scalar(Type::F64, value.to_bits())]), expected, "{format}");
    }
}

#[test]
fn vectors_and_strings_print() {
    let halves = Argument { ty: Type::I16, lanes: vec![0x3C00, 0xC100] };
    let arguments = [halves.clone(), halves, scalar(Type::Ptr, 1)];
    assert_eq!(print("%.1v2hf %#v2hx %5.3s", &arguments), "1.0,-2.5 0x3c00,0xc100   tex");
}

#[test]
fn a_mismatch_names_the_conversion() {
    for (format, expected) in [
        ("%f", "`%f` is given an integer"),
        ("%s", "`%s` is given an integer"),
        ("%v4hld", "`%v4hld` is given an integer"),
        ("%d %x", "`%x` has no argument"),
        ("50%", "`%` is not a conversion of OpenCL's printf"),
        ("%n", "`%n` is not a conversion of OpenCL's printf"),
        ("%99999999999d", "`%99999999999d` has a width or precision above 4096"),
    ] {
        assert_eq!(print(format, &[scalar(Type::I32, 1)]), expected);
    }
}
