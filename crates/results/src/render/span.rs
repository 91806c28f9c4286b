//! Debug information gives only a column. This finds the expression to underline there.

use std::ops::Range;

/// The byte range to underline. Column 0 stands for the whole line.
pub fn expression_at(line: &str, column: u32) -> Range<usize> {
    let whole = line.len() - line.trim_start().len()..line.trim_end().len();
    let at = line.floor_char_boundary(column.saturating_sub(1) as usize);
    if column == 0 || at >= whole.end {
        return whole.start.min(whole.end)..whole.end;
    }
    let text = line.as_bytes();
    let operator = text[at..].iter().take_while(|byte| b"+-*/%&|^<>=!".contains(byte)).count();
    let left = operand_start(text, line[..at].trim_end().len());
    let has_left =
        left < line[..at].trim_end().len() && !line[left..at].trim_end().ends_with(KEYWORD);
    let span = match &text[at..at + operator] {
        // Debug information gives a member access the column of the member.
        [] if line[..at].ends_with('.') || line[..at].ends_with("->") => {
            left..operand_end(text, at)
        }
        [] => at..operand_end(text, at),
        b"++" | b"--" if has_left && !text.get(at + 2).is_some_and(|&byte| is_word(byte)) => {
            left..at + 2
        }
        // Debug information gives an assignment the column of its operator, but it is the target
        // that is accessed.
        [.., b'='] if has_left && !is_comparison(&text[at..at + operator]) => {
            dereferenced(text, left)..line[..at].trim_end().len()
        }
        _ if has_left && !line[left..at].trim_end().ends_with(')')
            || operator == 1 && b"/%".contains(&text[at]) =>
        {
            left..operand_end(text, at + operator)
        }
        _ => at..operand_end(text, at),
    };
    let end = span.end.max(span.start + 1).min(line.len());
    line.floor_char_boundary(span.start)..line.ceil_char_boundary(end)
}

const KEYWORD: &str = "return";

fn is_comparison(operator: &[u8]) -> bool {
    matches!(operator, b"==" | b"!=" | b"<=" | b">=")
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// Extends a target to the left over its `*` operators, unless they belong to a declaration.
fn dereferenced(text: &[u8], start: usize) -> usize {
    let stars = text[..start].iter().rev().take_while(|&&byte| byte == b'*').count();
    let before = text[..start - stars].trim_ascii_end();
    if before.last().is_some_and(|&byte| is_word(byte)) && !before.ends_with(b"else") {
        start
    } else {
        start - stars
    }
}

/// The end of an operand such as `*(int *)p[i].x`.
fn operand_end(text: &[u8], mut at: usize) -> usize {
    at += text[at..].iter().take_while(|byte| b" \t*&+-!~".contains(byte)).count();
    let mut depth = 0;
    while at < text.len() {
        match text[at..] {
            [b'(' | b'[', ..] => depth += 1,
            [b')' | b']', ..] if depth > 0 => depth -= 1,
            [b'-', b'>', ..] | [b':', b':', ..] => at += 1,
            [byte, ..] if depth > 0 || is_word(byte) || byte == b'.' => {}
            _ => break,
        }
        at += 1;
    }
    at
}

/// The start of the operand that ends here.
fn operand_start(text: &[u8], mut at: usize) -> usize {
    let mut depth = 0;
    while at > 0 {
        match text[..at] {
            // A name after a parenthesis follows a condition or a cast.
            [.., b')'] if depth == 0 && text.get(at).is_some_and(|&byte| is_word(byte)) => break,
            [.., b')' | b']'] => depth += 1,
            [.., b'(' | b'['] if depth > 0 => depth -= 1,
            [.., b'-', b'>'] | [.., b':', b':'] => at -= 1,
            [.., byte] if depth > 0 || is_word(byte) || byte == b'.' => {}
            _ => break,
        }
        at -= 1;
    }
    at
}

#[cfg(test)]
mod tests {
    use super::expression_at;

    #[test]
    fn underlines_the_expression() {
        // `@` marks the column.
        for (line, expected) in [
            ("x = @part[id + f(1)] + 2;", "part[id + f(1)]"),
            ("if (l < n) part[l] @+= 1;", "part[l]"),
            ("if (l) *out @= 1;", "*out"),
            ("*(global int *)(p + 1) @= 1;", "*(global int *)(p + 1)"),
            ("int *p @= q;", "p"),
            ("y = s[i]->a.@b[2];", "s[i]->a.b[2]"),
            ("return @*p;", "*p"),
            ("y = (float)@*p;", "*p"),
            ("y = sum[i] @/ count[i];", "sum[i] / count[i]"),
            ("if (a[i] @>= 3)", "a[i] >= 3"),
            ("bins[v]@++;", "bins[v]++"),
            ("@barrier(A | B);", "barrier(A | B)"),
            ("@}", "}"),
            ("  é = 1; @", "é = 1;"),
        ] {
            let column = line.find('@').unwrap() as u32 + 1;
            let line = line.replace('@', "");
            assert_eq!(&line[expression_at(&line, column)], expected);
        }
    }
}
