//! Matches one piece of a file against a program's text.

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use crate::pieces::Piece;

/// Occurrences of a piece beyond this many are ignored.
const MAX_OCCURRENCES: usize = 64;
/// A template needs a fragment of at least this many bytes, or it would match anything.
const MIN_TEMPLATE_ANCHOR: usize = 5;
const MAX_HOLE_BYTES: usize = 200;
const SAMPLE_BYTES: usize = 32;
/// A sample comes from this much of a piece's start, which is more than a licence takes.
const SAMPLED_BYTES: usize = 1536;

/// Text without white space, quotes and escapes, which differ between a literal and its value.
#[derive(Default)]
pub struct Normalised {
    /// The remaining characters, all of which are ASCII.
    pub text: String,
    /// The offset of each byte in the original text.
    pub offsets: Vec<u32>,
}

impl Normalised {
    pub fn new(text: &str) -> Normalised {
        let mut normalised = Normalised::default();
        (0..text.len()).for_each(|offset| normalised.push(text.as_bytes(), offset));
        normalised
    }

    fn push(&mut self, text: &[u8], offset: usize) {
        let byte = text[offset];
        let is_escape = offset > 0 && text[offset - 1] == b'\\' && b"nrt0".contains(&byte);
        if byte.is_ascii_graphic() && !b"\"'\\".contains(&byte) && !is_escape {
            self.text.push(byte.into());
            self.offsets.push(offset as u32);
        }
    }
}

/// The text of a program, ready for matching.
#[derive(Default)]
pub struct ProgramText {
    pub normalised: Normalised,
    /// The outermost pairs of braces, in order.
    pub outer_blocks: Vec<Range<usize>>,
    words: HashSet<String>,
    /// Strings that the host code passes to `replace`, and that are missing from the program.
    placeholders: Vec<String>,
}

impl ProgramText {
    pub fn new(text: &str) -> ProgramText {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let words = words.map(String::from).collect();
        let normalised = Normalised::new(text);
        let (mut outer_blocks, mut open) = (Vec::new(), Vec::new());
        for (at, brace) in normalised.text.match_indices(['{', '}']) {
            match brace {
                "{" => open.push(at),
                _ => outer_blocks
                    .extend(open.pop().filter(|_| open.is_empty()).map(|start| start..at + 1)),
            }
        }
        ProgramText { normalised, outer_blocks, words, placeholders: Vec::new() }
    }

    pub fn set_placeholders(&mut self, text: &str, replaced: &[String]) {
        self.placeholders = replaced.iter().filter(|old| !text.contains(*old)).cloned().collect();
    }

    fn placeholder(&self, text: &[u8]) -> Option<usize> {
        self.placeholders
            .iter()
            .filter(|old| text.starts_with(old.as_bytes()))
            .map(String::len)
            .max()
    }
}

/// A match of a piece: each of its fragments of fixed text, with that fragment's start in the
/// program.
pub struct Occurrence(Vec<(usize, Rc<Normalised>)>);

pub enum Origin {
    /// The byte is fixed text, from this offset of the file.
    Fixed(usize),
    /// The byte filled the hole after this offset of the file. The range is the whole filling.
    Hole(usize, Range<usize>),
}

impl Occurrence {
    pub fn span(&self) -> Range<usize> {
        let (start, last) = &self.0[self.0.len() - 1];
        self.0[0].0..start + last.text.len()
    }

    pub fn fixed_bytes(&self) -> usize {
        self.0.iter().map(|(_, fragment)| fragment.text.len()).sum()
    }

    /// Where a byte inside the span came from.
    pub fn origin(&self, index: usize) -> Origin {
        let next = self.0.partition_point(|(start, _)| *start <= index);
        let (start, fragment) = &self.0[next - 1];
        match fragment.offsets.get(index - start) {
            Some(&offset) => Origin::Fixed(offset as usize),
            None => {
                let last = fragment.offsets[fragment.offsets.len() - 1] as usize;
                Origin::Hole(last, start + fragment.text.len()..self.0[next].0)
            }
        }
    }
}

/// How a piece was turned into program text.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    Verbatim,
    /// By `%`, `sprintf`, a template engine or replacing names.
    Template,
    /// By `str.format` or `std::format`.
    Format,
}

/// Finds a piece in the program, in the style that matches the most text.
pub fn occurrences(file: &str, piece: &Piece, program_text: &ProgramText) -> Vec<Occurrence> {
    let text = &program_text.normalised.text;
    let has_any = |samples: &[String]| samples.iter().any(|sample| text.contains(sample));
    let may_occur = match program_text.placeholders.is_empty() {
        // Against an empty program every name in capitals is a hole, so its samples suit any other.
        true => {
            has_any(piece.samples.get_or_init(|| samples(file, piece, &ProgramText::default())))
        }
        false => has_any(&samples(file, piece, program_text)),
    };
    if !may_occur {
        return Vec::new();
    }
    let verbatim = fragments(file, piece, Style::Verbatim, program_text, usize::MAX);
    let found = find(&verbatim, text, false);
    if !found.is_empty() {
        return found;
    }
    let shape =
        |fragments: &[Rc<Normalised>]| fragments.iter().map(|s| s.text.len()).collect::<Vec<_>>();
    [Style::Template, Style::Format]
        .into_iter()
        .map(|style| fragments(file, piece, style, program_text, usize::MAX))
        .filter(|fragments| shape(fragments) != shape(&verbatim))
        .map(|fragments| find(&fragments, text, true))
        .max_by_key(|found| found.first().map(Occurrence::fixed_bytes))
        .unwrap_or_default()
}

/// A short sample of the piece's fixed text in each style. Most pieces are not in a given program,
/// and the samples show that cheaply.
fn samples(file: &str, piece: &Piece, program_text: &ProgramText) -> Vec<String> {
    let sample = |style| {
        let fragments = fragments(file, piece, style, program_text, SAMPLED_BYTES);
        let longest =
            fragments.iter().map(|fragment| &*fragment.text).max_by_key(|text| text.len());
        let longest = longest.unwrap_or_default();
        longest[longest.len().saturating_sub(SAMPLE_BYTES)..].to_owned()
    };
    let mut samples = [Style::Verbatim, Style::Template, Style::Format].map(sample).to_vec();
    samples.dedup();
    samples
}

/// Finds the longest fragment first, and then the nearest match of each of the others.
fn find(fragments: &[Rc<Normalised>], text: &str, is_template: bool) -> Vec<Occurrence> {
    let longest = fragments.iter().enumerate().max_by_key(|(_, fragment)| fragment.text.len());
    let Some((middle, anchor)) = longest else { return Vec::new() };
    if is_template && anchor.text.len() < MIN_TEMPLATE_ANCHOR {
        return Vec::new();
    }
    let extend = |(anchor_start, _)| {
        let mut found = vec![(anchor_start, anchor.clone())];
        let (mut start, mut end) = (anchor_start, anchor_start + anchor.text.len());
        for fragment in fragments[..middle].iter().rev() {
            start = text[..start].rfind(&fragment.text)?;
            found.push((start, fragment.clone()));
        }
        found.reverse();
        for fragment in &fragments[middle + 1..] {
            let start = end + text[end..].find(&fragment.text)?;
            found.push((start, fragment.clone()));
            end = start + fragment.text.len();
        }
        Some(Occurrence(found))
    };
    text.match_indices(&anchor.text).take(MAX_OCCURRENCES).filter_map(extend).collect()
}

/// The fragments of fixed text that lie between a piece's holes, in its first `limit` bytes.
fn fragments(
    file: &str,
    piece: &Piece,
    style: Style,
    program_text: &ProgramText,
    limit: usize,
) -> Vec<Rc<Normalised>> {
    let mut fragments = Vec::new();
    let mut current = Normalised::default();
    for part in &piece.parts {
        let text = &file.as_bytes()[..part.range.end];
        let has_fields = part.is_interpolated || style == Style::Format;
        let mut at = part.range.start;
        while at < text.len() && at - piece.parts[0].range.start < limit {
            let rest = &text[at..text.len().min(at + MAX_HOLE_BYTES)];
            let is_doubled = match rest {
                [b'{', b'{', ..] | [b'}', b'}', ..] => has_fields,
                [b'%', b'%', ..] | [b'$', b'$', ..] => style == Style::Template,
                _ => false,
            };
            let hole = match rest[0] {
                _ if is_doubled => None,
                b'{' if has_fields => through(rest, b"}"),
                _ if style == Style::Verbatim => None,
                _ if let Some(length) = program_text.placeholder(rest) => Some(length),
                _ if is_word(rest[0]) => replaced_name(text, at, program_text),
                _ if style == Style::Template => template_hole(text, at, rest),
                _ => None,
            };
            match hole {
                Some(_) => fragments.push(std::mem::take(&mut current)),
                None => current.push(text, at),
            }
            at += hole.unwrap_or(1 + usize::from(is_doubled));
        }
    }
    fragments.push(current);
    fragments.into_iter().filter(|fragment| !fragment.text.is_empty()).map(Rc::new).collect()
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn word_length(text: &[u8]) -> usize {
    text.iter().take_while(|&&byte| is_word(byte)).count()
}

/// The length of the text up to and including `closing`.
fn through(text: &[u8], closing: &[u8]) -> Option<usize> {
    let start = text[1..].windows(closing.len()).position(|window| window == closing)?;
    Some(1 + start + closing.len())
}

/// The length of a name in capitals that is nowhere in the program, and so must have been replaced
/// by the host code or expanded as its macro.
fn replaced_name(text: &[u8], at: usize, program_text: &ProgramText) -> Option<usize> {
    if at > 0 && is_word(text[at - 1]) {
        return None;
    }
    let word = str::from_utf8(&text[at..at + word_length(&text[at..])]).ok()?;
    let is_capitals = word.starts_with(|c: char| !c.is_ascii_digit())
        && !word.contains(|c: char| c.is_ascii_lowercase());
    (is_capitals && !program_text.words.contains(word)).then_some(word.len())
}

fn template_hole(text: &[u8], at: usize, rest: &[u8]) -> Option<usize> {
    let starts_line =
        || text[..at].iter().rfind(|b| !b" \t".contains(b)).is_none_or(|&b| b == b'\n');
    match rest {
        // Mako and Jinja.
        [b'%', ..] if starts_line() => through(rest, b"\n"),
        [b'$', b'{', ..] => through(rest, b"}"),
        [b'<', b'%', ..] => through(rest, b"%>"),
        [b'{', b'%', ..] => through(rest, b"%}"),
        [b'{', b'{', ..] => through(rest, b"}}").filter(|&end| !rest[..end].contains(&b';')),
        // `string.Template` and CMake.
        [b'$' | b'@', name @ ..] if word_length(name) > 0 => {
            let end = 1 + word_length(name);
            Some(end + usize::from(rest.get(end) == Some(&rest[0])))
        }
        [b'%', ..] => {
            let key = if rest.get(1) == Some(&b'(') { through(rest, b")")? } else { 1 };
            let flags =
                rest[key..].iter().take_while(|b| b"#-+.*0123456789hlz".contains(b)).count();
            b"adefgiorsuxEFGX".contains(rest.get(key + flags)?).then_some(key + flags + 1)
        }
        // Some host programs replace an `#include` with the header's text themselves.
        _ if rest.starts_with(b"#include") => through(rest, b"\n"),
        _ => None,
    }
}
