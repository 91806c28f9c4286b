//! The `#line` directives of a program, which give its parts the names of the files that they came from.

/// A directive, with the lines of the program that it renames.
pub struct Directive {
    name: String,
    /// The number that the directive gives to the first of those lines.
    number: u32,
    lines: std::ops::Range<u32>,
}

pub fn directives(text: &str) -> Vec<Directive> {
    let mut all = Vec::<Directive>::new();
    for (at, line) in (1..).zip(text.lines()) {
        let Some((number, name)) = parse(line) else { continue };
        let previous = all.last_mut().map(|previous| {
            previous.lines.end = at;
            previous.name.clone()
        });
        let name = name.map(String::from).or(previous).unwrap_or_default();
        all.push(Directive { name, number, lines: at + 1..u32::MAX });
    }
    all
}

/// The number and file name of `#line 7 "name"`, `#line 7` or `# 7 "name"`.
fn parse(line: &str) -> Option<(u32, Option<&str>)> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start();
    let rest = rest.strip_prefix("line").unwrap_or(rest);
    Some((rest.split_whitespace().next()?.parse().ok()?, rest.split('"').nth(1)))
}

impl Directive {
    /// The program's own line that has this file name and number, if this directive gave them. Debug
    /// information may put a folder before the name.
    pub fn line_named(&self, file: &str, number: u32) -> Option<u32> {
        let name = self.name.trim_start_matches("./");
        let folder = file.strip_suffix(name).filter(|_| !name.is_empty())?;
        let line = self.lines.start.checked_add(number.checked_sub(self.number)?)?;
        ((folder.is_empty() || folder.ends_with('/')) && self.lines.contains(&line)).then_some(line)
    }
}
