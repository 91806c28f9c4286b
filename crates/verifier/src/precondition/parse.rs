//! The syntax of `--assume`.

const MOST_TOKENS: usize = 500;
const ORDERINGS: &[&str] = &["<=", ">=", "<", ">"];
/// Loosest first.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    ORDERINGS,
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

#[derive(Clone, Debug)]
pub(super) enum Node {
    Number(u64),
    /// An index into the names.
    Name(usize),
    Unary(char, Box<Node>),
    Binary(&'static str, Box<[Node; 2]>),
}

#[derive(Clone, Debug)]
pub struct Expression {
    pub text: String,
    pub(super) root: Node,
    /// Each with whether it is written `name[]`, for every element of a buffer.
    pub(super) names: Vec<(String, bool)>,
}

struct Parser<'a> {
    tokens: Vec<&'a str>,
    names: Vec<(String, bool)>,
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl std::str::FromStr for Expression {
    type Err = String;

    fn from_str(text: &str) -> Result<Expression, String> {
        let (mut rest, mut tokens) = (text.trim(), Vec::new());
        while let Some(first) = rest.chars().next() {
            let operators = LEVELS.iter().copied().flatten().filter(|it| rest.starts_with(**it));
            let length = match is_word(first) {
                true => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
                false => operators.map(|it| it.len()).max().unwrap_or(first.len_utf8()),
            };
            tokens.push(&rest[..length]);
            rest = rest[length..].trim_start();
        }
        if tokens.len() > MOST_TOKENS {
            return Err(format!("it has more than {MOST_TOKENS} words and signs"));
        }
        tokens.reverse();
        let mut parser = Parser { tokens, names: Vec::new() };
        let root = parser.binary(0)?;
        match parser.tokens.pop() {
            Some(extra) => Err(format!("expected an operator; found `{extra}`")),
            None if parser.names.iter().filter(|name| name.1).count() > 1 => {
                Err("one expression may speak of the elements of only one buffer".into())
            }
            None => Ok(Expression { text: text.trim().to_owned(), root, names: parser.names }),
        }
    }
}

impl Parser<'_> {
    fn take(&mut self, token: &str) -> bool {
        self.tokens.pop_if(|next| *next == token).is_some()
    }

    fn binary(&mut self, level: usize) -> Result<Node, String> {
        let Some(operators) = LEVELS.get(level) else { return self.operand() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.take(operator)) {
            let after_next = self.tokens.iter().rev().nth(1);
            if ORDERINGS.contains(operator) && after_next.is_some_and(|it| ORDERINGS.contains(it)) {
                return Err("write `a < b && b < c`, since C reads `a < b < c` otherwise".into());
            }
            left = Node::Binary(operator, Box::new([left, self.binary(level + 1)?]));
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Node, String> {
        let token = self.tokens.pop().ok_or("it ends too soon")?;
        match token.chars().next().unwrap_or_default() {
            sign @ ('!' | '-' | '~') if token.len() == 1 => {
                Ok(Node::Unary(sign, Box::new(self.operand()?)))
            }
            '(' => {
                let inner = self.binary(0)?;
                if self.take(")") { Ok(inner) } else { Err("a `(` is not closed".into()) }
            }
            '0'..='9' => {
                let digits = token.trim_end_matches(['u', 'U', 'l', 'L']).to_lowercase();
                let number = digits
                    .strip_prefix("0x")
                    .map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
                number
                    .map(Node::Number)
                    .map_err(|_| format!("`{token}` is not a 64-bit whole number"))
            }
            first if is_word(first) => {
                let name = (token.to_owned(), self.take("["));
                if name.1 && !self.take("]") {
                    return Err(format!("write `{token}[]`, which stands for every element"));
                }
                let index =
                    self.names.iter().position(|known| *known == name).unwrap_or(self.names.len());
                self.names.extend((index == self.names.len()).then_some(name));
                Ok(Node::Name(index))
            }
            _ => Err(format!("expected a name or a number; found `{token}`")),
        }
    }
}
