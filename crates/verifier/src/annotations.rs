//! GPUVerify's annotations. Each becomes an assertion whose text says what it was, so `check`
//! runs an annotated kernel as it is, and notices an input that breaks a precondition.

const ASSUMPTIONS: [&str; 2] = ["__requires", "__assume"];
const INVARIANTS: [&str; 2] = ["__invariant", "__global_invariant"];
const ASSERTIONS: [&str; 2] = ["__assert", "__global_assert"];
/// These refer to GPUVerify's own pair of work-items, and to the accesses that it logs for them.
const UNSUPPORTED: [&str; 22] = [
    "__barrier_invariant_1",
    "__barrier_invariant_2",
    "__barrier_invariant_binary_1",
    "__candidate_invariant",
    "__distinct_bool",
    "__distinct_int",
    "__enabled",
    "__ensures",
    "__function_wide_invariant",
    "__no_read",
    "__no_write",
    "__other_bool",
    "__other_int",
    "__read",
    "__read_implies",
    "__read_offset_bytes",
    "__same_group",
    "__uniform_bool",
    "__uniform_int",
    "__write",
    "__write_implies",
    "__write_offset_bytes",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Annotation {
    Assumption,
    Invariant,
    Assertion,
    Unsupported,
}

impl Annotation {
    /// The annotation that an assertion with this text was made from.
    pub fn of(text: &str) -> Annotation {
        match text.split('(').next().unwrap_or_default() {
            name if ASSUMPTIONS.contains(&name) => Annotation::Assumption,
            name if INVARIANTS.contains(&name) => Annotation::Invariant,
            name if UNSUPPORTED.contains(&name) => Annotation::Unsupported,
            _ => Annotation::Assertion,
        }
    }
}

/// The failed condition that an assertion finding's message quotes.
pub fn assertion_text(message: &str) -> Option<&str> {
    message.strip_prefix("assertion `")?.split('`').next()
}

/// Whether an assertion finding's message shows no bug: the input broke a precondition, or the
/// annotation is one that we can't evaluate.
pub fn is_about_assumption(message: &str) -> bool {
    assertion_text(message).is_some_and(|text| {
        matches!(Annotation::of(text), Annotation::Assumption | Annotation::Unsupported)
    })
}

/// Whether a source, or a header that it includes, may need [`annotation_options`] to compile.
pub fn is_annotated(source: &str) -> bool {
    let names = [&ASSUMPTIONS[..], &INVARIANTS, &ASSERTIONS, &["__implies", "#include"]].concat();
    let is_called = |name: &&str| source.contains(&format!("{name}("));
    names.iter().any(|name| source.contains(name)) || UNSUPPORTED.iter().any(is_called)
}

/// The build options that define the annotations.
pub fn annotation_options() -> String {
    let fail = |text: &str| {
        format!("({{ void __assert_fail(__constant char *); __assert_fail({text}); 1; }})")
    };
    let checked = [ASSUMPTIONS, INVARIANTS, ASSERTIONS].concat().into_iter().map(|name| {
        format!("'-D{name}(e)=((void)((e) || {}))'", fail(&format!("\"{name}(\" #e \")\"")))
    });
    let refused =
        UNSUPPORTED.map(|name| format!("'-D{name}(...)={}'", fail(&format!("\"{name}\""))));
    let implies = "'-D__implies(a,b)=(!(a) || (b))'".to_owned();
    checked.chain(refused).chain([implies]).collect::<Vec<_>>().join(" ")
}
