//! Finds the string literals of host code. The lexers are approximate, since a mistake only loses a
//! match.

use std::cell::OnceCell;
use std::ops::Range;

use memchr::memchr2;

/// Literals that the language joins into one string, or the argument of a stringifying macro.
pub struct Piece {
    pub parts: Vec<Part>,
    /// Every program that the piece matches contains one of these strings.
    pub samples: OnceCell<Vec<String>>,
}

pub struct Part {
    /// The literal's range in its file, without the quotes.
    pub range: Range<usize>,
    /// Whether the literal is a Python f-string.
    pub is_interpolated: bool,
}

impl Piece {
    fn of(parts: Vec<Part>) -> Piece {
        Piece { parts, samples: OnceCell::new() }
    }

    pub fn whole(text: &str) -> Piece {
        Piece::of(vec![Part { range: 0..text.len(), is_interpolated: false }])
    }
}

/// How many levels of nested calls may be stringifying macros. Each level scans its text again.
const MAX_MACRO_DEPTH: usize = 3;

#[derive(Default)]
struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
    pieces: Vec<Piece>,
    /// Whether the next literal continues the last piece: only white space and comments lie
    /// between.
    joins: bool,
}

pub fn of_python(text: &str) -> Vec<Piece> {
    let mut lexer = Lexer { text: text.as_bytes(), ..Lexer::default() };
    let mut depth = 0u32;
    while let Some(&byte) = lexer.text.get(lexer.at) {
        let word = lexer.word();
        if let Some(quote) = lexer.quote(&[b"\"\"\"", b"'''", b"\"", b"'"]) {
            let is_interpolated = matches!(&word.to_ascii_lowercase()[..], b"f" | b"fr" | b"rf");
            lexer.literal(quote, true, is_interpolated);
        } else if !word.is_empty() {
            lexer.joins = false;
        } else if byte == b'#' {
            lexer.at = lexer.find(b"\n", false);
        } else {
            match byte {
                b'(' | b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            lexer.joins &= matches!(byte, b' ' | b'\t' | b'\\') || byte == b'\n' && depth > 0;
            lexer.at += if byte == b'\\' { 2 } else { 1 };
        }
    }
    lexer.pieces
}

/// The pieces of C or C++ code. This also works well enough for Rust, Java, C#, Go, Julia and
/// JavaScript.
pub fn of_c_family(text: &str) -> Vec<Piece> {
    let mut lexer = Lexer { text: text.as_bytes(), ..Lexer::default() };
    let (mut comments, mut macros) = (Vec::new(), Vec::new());
    // For each open parenthesis, where its contents start if it follows a name.
    let mut open: Vec<Option<usize>> = Vec::new();
    while lexer.at < text.len() {
        let word = lexer.word();
        let (start, rest) = (lexer.at, &lexer.text[lexer.at..]);
        if let Some((opening, closing)) = raw_delimiters(word, rest) {
            lexer.at += opening;
            lexer.literal(&closing, false, false);
        } else if let Some(quote) = lexer.quote(&[b"\"\"\"", b"\"", b"`"]) {
            lexer.literal(quote, true, false);
        } else if rest.starts_with(b"//") || rest.starts_with(b"/*") {
            let closing: &[u8] = if rest[1] == b'/' { b"\n" } else { b"*/" };
            lexer.at += 2;
            lexer.at = text.len().min(lexer.find(closing, false) + closing.len());
            comments.push(start..lexer.at);
        } else {
            lexer.joins &= word.is_empty() && matches!(rest, [b' ' | b'\t' | b'\n' | b'\\', ..]);
            lexer.at +=
                if matches!(rest, [b'\'', _, b'\'', ..] | [b'\\', b'"', ..]) { 2 } else { 1 };
            match rest.first() {
                Some(b'(') => open.push((!word.is_empty()).then_some(lexer.at)),
                Some(b')') => {
                    let contents = open.pop().flatten().filter(|_| open.len() < MAX_MACRO_DEPTH);
                    let code = contents.map(|contents| contents..start);
                    let code = code.filter(|code| text[code.clone()].contains(';'));
                    macros.extend(code.map(|code| without(code, &comments)));
                }
                _ => {}
            }
        }
    }
    lexer.pieces.extend(macros);
    lexer.pieces
}

/// Recognises C++'s `R"x(...)x"` and Rust's `r#"..."#`. Returns the length of the opening
/// delimiter, and the closing delimiter.
fn raw_delimiters(prefix: &[u8], rest: &[u8]) -> Option<(usize, Vec<u8>)> {
    match prefix {
        b"R" | b"u8R" => {
            let tag = rest.strip_prefix(b"\"")?;
            let length = tag.iter().take(17).position(|&byte| byte == b'(')?;
            Some((length + 2, [b")", &tag[..length], b"\""].concat()))
        }
        b"r" => {
            let hashes = rest.iter().position(|&byte| byte != b'#').filter(|&n| rest[n] == b'"')?;
            Some((hashes + 1, [b"\"", &rest[..hashes]].concat()))
        }
        _ => None,
    }
}

fn without(code: Range<usize>, comments: &[Range<usize>]) -> Piece {
    let inside = &comments[comments.partition_point(|comment| comment.start < code.start)..];
    let starts = [code.start].into_iter().chain(inside.iter().map(|comment| comment.end));
    let ends = inside.iter().map(|comment| comment.start).chain([code.end]);
    let part = |(start, end)| Part { range: start..end, is_interpolated: false };
    Piece::of(starts.zip(ends).map(part).collect())
}

impl<'a> Lexer<'a> {
    fn word(&mut self) -> &'a [u8] {
        let rest = &self.text[self.at..];
        let length = rest.iter().take_while(|&&b| b.is_ascii_alphanumeric() || b == b'_').count();
        self.at += length;
        &rest[..length]
    }

    fn quote(&mut self, quotes: &[&'static [u8]]) -> Option<&'static [u8]> {
        let quote = quotes.iter().find(|quote| self.text[self.at..].starts_with(quote))?;
        self.at += quote.len();
        Some(quote)
    }

    fn find(&self, closing: &[u8], has_escapes: bool) -> usize {
        let mut at = self.at;
        let escape = if has_escapes { b'\\' } else { closing[0] };
        while let Some(next) = self.text.get(at..).and_then(|it| memchr2(closing[0], escape, it)) {
            at += next;
            if self.text[at..].starts_with(closing) {
                return at;
            }
            at += if has_escapes && self.text[at] == b'\\' { 2 } else { 1 };
        }
        self.text.len()
    }

    fn literal(&mut self, closing: &[u8], has_escapes: bool, is_interpolated: bool) {
        let end = self.find(closing, has_escapes);
        let part = Part { range: self.at..end, is_interpolated };
        match self.pieces.last_mut().filter(|_| self.joins) {
            Some(piece) => piece.parts.push(part),
            None => self.pieces.push(Piece::of(vec![part])),
        }
        self.joins = true;
        self.at = self.text.len().min(end + closing.len());
    }
}
