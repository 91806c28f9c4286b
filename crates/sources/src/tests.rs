//! Each case is some files, a command line and the text that the program built.

use std::fs;

use clscope_report::Process;

use crate::Sources;

const KERNEL: &str =
    "kernel void k(global int *a) {\n  int i = get_global_id(0);\n  a[i + 1] = 7;\n}\n";

/// Where the `a[i` of the text is said to be. The first file is the command's argument.
fn locate(files: &[(&str, &str)], text: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().canonicalize().unwrap();
    for (name, contents) in files {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), contents).unwrap();
    }
    let mut sources = Sources::new(folder.clone(), Vec::new());
    let arguments = vec!["run".into(), files[0].0.into()];
    let process = Process { folder, arguments, ..Process::default() };
    sources.add_program("made-up.cl".into(), text);
    let (line, column) =
        text.lines().zip(1..).find_map(|(text, line)| Some((line, text.find("a[i")?))).unwrap();
    let place = sources.locate(&process, "made-up.cl", line, column as u32 + 1);
    let shown = sources.line(&place.file, place.line).unwrap();
    assert!(shown[place.column as usize - 1..].starts_with("a[i"), "{place:?} in {shown}");
    format!("{}:{}", place.file, place.line)
}

#[test]
fn kernel_files() {
    let main = ("main.py", "pass");
    assert_eq!(locate(&[main, ("cl/k.cl", KERNEL)], KERNEL), "cl/k.cl:3");
    let helper = "int twice(int x) { return 2 * x; }\n";
    let joined = format!("#define N 4\n{helper}{KERNEL}\n__constant int appended = 0;");
    assert_eq!(locate(&[main, ("h.cl", helper), ("k.cl", KERNEL)], &joined), "k.cl:3");
    let saved = format!("\u{feff}{}", KERNEL.replace('\n', "\r\n"));
    assert_eq!(locate(&[main, ("k.cl", &saved)], KERNEL), "k.cl:3");
    let template = KERNEL.replace("int *", "${type} *").replace('7', "@VALUE@");
    let replacing = ("main.py", "open('k.cl').read().replace('<real>', 'int')");
    assert_eq!(
        locate(&[replacing, ("k.cl", &KERNEL.replace("int *", "<real> *"))], KERNEL),
        "k.cl:3"
    );
    assert_eq!(locate(&[main, ("k.cl.in", &template)], KERNEL), "k.cl.in:3");
}

#[test]
fn python_strings() {
    let indented = KERNEL.replace('\n', "\n        ");
    let doubled = KERNEL.replace('{', "{{").replace('}', "}}");
    for (script, line) in [
        (format!("# it's here\nS = '''{KERNEL}'''"), 4),
        (format!("S = dedent(\"\"\"\\\n{indented}\"\"\")"), 4),
        (format!("S = f'''{}'''", doubled.replace("int *", "{t} *").replace('7', "{n + 1}")), 3),
        (format!("S = '''{}'''.format(7)", doubled.replace('7', "{}")), 3),
        (format!("S = '''{}''' % d", KERNEL.replace('7', "%(n)d").replace("void k", "void %s")), 3),
        (format!("S = '''{}'''.replace('VALUE', '7')", KERNEL.replace('7', "VALUE")), 3),
        (format!("S = '''{}'''", KERNEL.replace('7', "''' + str(n) + '''")), 3),
        (format!("S = '\\n'.join([\n'{}'])", KERNEL.replace('\n', "',\n'")), 4),
        (format!("S = (\n'{}')", KERNEL.replace('\n', "\\n'  # so\n'")), 4),
        ("k = ElementwiseKernel(c, 'int *a',\n    'a[i + 1] = 7')".into(), 2),
    ] {
        assert_eq!(locate(&[("s.py", &script)], KERNEL), format!("s.py:{line}"), "{script}");
    }
}

#[test]
fn c_strings() {
    for (code, line) in [
        (format!("char q = '\"';\nauto s = R\"cl({KERNEL})cl\";"), 4),
        (format!("char *s =\n\"{}\";", KERNEL.replace('\n', "\\n\" /* so */\n\"")), 4),
        (format!("char *s = \"{}\";", KERNEL.replace('\n', " \\n\\\n")), 3),
        (format!("char *s[] = {{\"{}\"}};", KERNEL.replace('\n', "\\n\",\n\"")), 3),
        (format!("char *s = SOURCE(\n{});", KERNEL.replace('\n', " // so\n")), 4),
        (format!("let s = r#\"{KERNEL}\"#;"), 3),
    ] {
        let files = [("data.txt", ""), ("src/h.cpp", &code)];
        assert_eq!(locate(&files, KERNEL), format!("src/h.cpp:{line}"), "{code}");
        assert_eq!(locate(&files, &KERNEL.replace('\n', " ")), format!("src/h.cpp:{line}"));
    }
}

#[test]
fn near_copies_are_not_named() {
    let main = ("main.py", "pass");
    for other in
        [KERNEL.replace('7', "8"), KERNEL.replace("void k", "void old"), format!("// v2\n{KERNEL}")]
    {
        assert_eq!(locate(&[main, ("old.cl", &other)], KERNEL), "<source 1>:3");
        assert_eq!(locate(&[main, ("old.cl", &other), ("k.cl", KERNEL)], KERNEL), "k.cl:3");
        assert_eq!(locate(&[("s.py", &format!("'''{other}'''"))], KERNEL), "<source 1>:3");
    }
    assert_eq!(locate(&[("s.py", "words = ['a[i + 1] =']")], KERNEL), "<source 1>:3");
    let shifted = format!("\n\n{KERNEL}");
    assert_eq!(locate(&[main, ("old.cl", &shifted), ("k.cl", KERNEL)], KERNEL), "k.cl:3");
}

#[test]
fn of_equal_texts_only_one_that_the_program_leads_to_is_named() {
    let copies = |script| [("main.py", script), ("x/a.cl", KERNEL), ("x/b.cl", KERNEL)];
    assert_eq!(locate(&copies("pass"), KERNEL), "<source 1>:3");
    assert_eq!(locate(&copies("open('x/b.cl')"), KERNEL), "x/b.cl:3");
    assert_eq!(locate(&copies("open(HERE / 'x' / 'b.cl')"), KERNEL), "x/b.cl:3");
    let module = format!("S = '''{KERNEL}'''");
    let files = [
        ("main.py", "from app import run"),
        ("app/run.py", "from . import (\n  kernels,\n)"),
        ("app/kernels.py", &module),
        ("app/unused.py", &module),
    ];
    assert_eq!(locate(&files, KERNEL), "app/kernels.py:3");
}
