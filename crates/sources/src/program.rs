//! Chooses the file that a place in a program's text came from.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::file::{File, Files, Text};
use crate::pattern::{self, Occurrence, Origin, Subject};
use crate::search::{Candidate, Evidence, Search};

/// For one program.
const TIME_LIMIT: Duration = Duration::from_secs(5);
/// Less text than this may match by chance.
const MIN_SUPPORT: usize = 8;
/// Neighbouring literals support each other if the program has at most this between them.
const MAX_GAP: usize = 120;
/// A hole that holds more is no longer a name or a number on that line.
const MAX_FILLING: usize = 40;

pub struct Program {
    pub text: Text,
    subject: Option<Subject>,
    /// For each file, the occurrences of each of its pieces, in order. The whole file is first.
    matches: HashMap<Candidate, Vec<Vec<Occurrence>>>,
    spent: Duration,
}

pub struct Found {
    pub file: Rc<File>,
    pub offset: usize,
}

/// Greater is better, field by field.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    is_fixed_text: bool,
    covers_function: bool,
    evidence: Evidence,
    support: usize,
    /// It tells apart copies that differ only in layout.
    is_verbatim: bool,
}

impl Program {
    pub fn new(text: &str) -> Program {
        let (text, matches) = (Text::new(text), HashMap::new());
        Program { text, subject: None, matches, spent: Duration::ZERO }
    }

    /// The best matches. More than one is a tie.
    pub fn find(
        &mut self,
        line: u32,
        column: u32,
        search: &mut Search,
        files: &mut Files,
    ) -> Vec<Found> {
        let Some(offset) = self.text.offset(line, column) else { return Vec::new() };
        let subject = self.subject.get_or_insert_with(|| Subject::new(&self.text.all));
        let offsets = &subject.squeezed.offsets;
        let mut index = offsets.partition_point(|&kept| (kept as usize) < offset);
        // A compiler may point just past the end of a line.
        if offsets.get(index).is_none_or(|&kept| self.text.position(kept as usize).0 != line) {
            index = index.saturating_sub(1);
        }

        let started = Instant::now();
        let mut all = Vec::new();
        for stage in Search::STAGES {
            let candidates = search.candidates(stage, files);
            subject.set_placeholders(&self.text.all, &search.replaced);
            let query = Query::new(&self.text.all, subject, index);
            for candidate in candidates.iter() {
                let is_late = self.spent + started.elapsed() > TIME_LIMIT;
                if is_late && !self.matches.contains_key(candidate) {
                    continue;
                }
                let Some(file) = files.get(&candidate.path) else { continue };
                let matches = self.matches.entry(candidate.clone());
                let matches = matches.or_insert_with(|| match_file(&file, candidate, subject));
                query.score(&file, candidate.evidence, matches, &mut all);
            }
            if all.iter().any(|(score, _)| score.covers_function) {
                break;
            }
        }
        self.spent += started.elapsed();
        best(all)
    }
}

fn match_file(file: &File, candidate: &Candidate, subject: &Subject) -> Vec<Vec<Occurrence>> {
    let text = &file.text.all;
    let may_hold_kernels = || ["kernel", "global", "KERNEL"].iter().any(|word| text.contains(word));
    let is_worth_lexing = candidate.evidence != Evidence::Nearby || may_hold_kernels();
    let literals = if is_worth_lexing { file.literals() } else { &[] };
    [&file.whole]
        .into_iter()
        .chain(literals)
        .map(|piece| pattern::occurrences(text, piece, subject))
        .collect()
}

fn best(mut all: Vec<(Score, Found)>) -> Vec<Found> {
    let Some(top) = all.iter().map(|(score, _)| *score).max() else { return Vec::new() };
    all.retain(|(score, _)| *score == top);
    let mut best: Vec<Found> = Vec::new();
    for (_, found) in all {
        // A build may copy a file that the program names. The one in its folder comes first.
        let is_copy = |known: &Found| {
            top.evidence == Evidence::Named
                && known.file.path.file_name() == found.file.path.file_name()
                && known.file.text.all == found.file.text.all
        };
        let is_same = |known: &Found| known.file.path == found.file.path || is_copy(known);
        if !best.iter().any(|known| known.offset == found.offset && is_same(known)) {
            best.push(found);
        }
    }
    best
}

struct Query<'a> {
    text: &'a str,
    squeezed: &'a str,
    index: usize,
    /// The outermost braces around the index.
    function: Range<usize>,
}

impl<'a> Query<'a> {
    fn new(text: &'a str, subject: &'a Subject, index: usize) -> Query<'a> {
        let squeezed = &subject.squeezed.text;
        let (mut function, mut depth, mut start) = (index..index + 1, 0u32, 0);
        for (at, brace) in squeezed.match_indices(['{', '}']) {
            if depth == 0 && at > index {
                break;
            }
            start = if depth == 0 { at } else { start };
            depth = if brace == "{" { depth + 1 } else { depth.saturating_sub(1) };
            if depth == 0 && at >= index {
                function = start..at + 1;
            }
        }
        Query { text, squeezed, index, function }
    }

    fn score(
        &self,
        file: &Rc<File>,
        evidence: Evidence,
        pieces: &[Vec<Occurrence>],
        all: &mut Vec<(Score, Found)>,
    ) {
        for (piece, occurrences) in pieces.iter().enumerate() {
            for occurrence in occurrences.iter().filter(|found| found.span().contains(&self.index))
            {
                let is_whole_file = piece == 0;
                let (span, support) = match is_whole_file {
                    true => (occurrence.span(), occurrence.fixed_bytes()),
                    false => with_neighbours(occurrence, &pieces[1..piece], &pieces[piece + 1..]),
                };
                let covers_function =
                    span.start <= self.function.start && self.function.end <= span.end;
                let is_credible = covers_function || is_whole_file || evidence != Evidence::Nearby;
                let (is_fixed_text, offset) = match occurrence.origin(self.index) {
                    Origin::Fixed(offset) => (true, offset),
                    Origin::Hole(before, filling) => {
                        if filling.len() > MAX_FILLING || self.squeezed[filling].contains(';') {
                            continue;
                        }
                        let after = &file.text.all[before + 1..];
                        (false, before + 1 + after.len() - after.trim_start().len())
                    }
                };
                if is_credible && support >= MIN_SUPPORT {
                    let is_verbatim = is_whole_file && self.text.contains(&file.text.all);
                    let score =
                        Score { is_fixed_text, covers_function, evidence, support, is_verbatim };
                    all.push((score, Found { file: file.clone(), offset }));
                }
            }
        }
    }
}

/// Programs are also built line by line. Returns the span and the fixed bytes of the run of
/// literals, around this one, that are in the program in the same order.
fn with_neighbours(
    occurrence: &Occurrence,
    before: &[Vec<Occurrence>],
    after: &[Vec<Occurrence>],
) -> (Range<usize>, usize) {
    // A literal such as "\n", or an argument of a format, does not end the run.
    const MAX_STRANGERS: usize = 1;
    let (mut span, mut support) = (occurrence.span(), occurrence.fixed_bytes());
    let mut follow = |pieces: &mut dyn Iterator<Item = &Vec<Occurrence>>, is_forward: bool| {
        let mut strangers = 0;
        for occurrences in pieces {
            let gap = |next: &Occurrence| match is_forward {
                true => next.span().start.checked_sub(span.end),
                false => span.start.checked_sub(next.span().end),
            };
            let nearest = occurrences.iter().filter_map(|next| Some((gap(next)?, next)));
            // After a stranger, a gap would mean that its line is different in the program.
            let max_gap = if strangers == 0 { MAX_GAP } else { 0 };
            match nearest.min_by_key(|(gap, _)| *gap).filter(|(gap, _)| *gap <= max_gap) {
                Some((_, next)) => {
                    span = span.start.min(next.span().start)..span.end.max(next.span().end);
                    support += next.fixed_bytes();
                    strangers = 0;
                }
                None if strangers < MAX_STRANGERS => strangers += 1,
                None => break,
            }
        }
    };
    follow(&mut before.iter().rev(), false);
    follow(&mut after.iter(), true);
    (span, support)
}
