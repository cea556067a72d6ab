//! The grammar of expressions.

use rowmill_sdk::Result;

use super::{Expr, ExprKind, Parser, Span, TypeName, lexer::Kind, literal};
use crate::{types::Ty, value::Val};

/// The binary operators, from the loosest to the tightest.
const LEVELS: [&[&str]; 11] = [
    &["??"],
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">=", "instanceof"],
    &["<<", ">>", ">>>"],
    &["+", "-"],
    &["*", "/", "%"],
];

const ASSIGNING: [&str; 11] = ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", ">>>"];

impl Parser {
    /// One expression, which is all of the text.
    pub fn whole_expression(&mut self) -> Result<Expr> {
        let expression = self.expression()?;
        self.eat(";");
        self.expect_end().map(|()| expression)
    }

    /// Expressions with commas between them, which are all of the text.
    pub fn whole_list(&mut self) -> Result<Vec<Expr>> {
        let mut items = vec![self.expression()?];
        while self.eat(",") {
            items.push(self.expression()?);
        }
        self.expect_end().map(|()| items)
    }

    /// The arguments after the name of an enum's constant.
    pub fn constant_arguments(&mut self) -> Result<Vec<Expr>> {
        let arguments = self.arguments()?.unwrap_or_default();
        if self.text() == "{" {
            Err(self.span().unsupported("a constant with a body"))
        } else {
            Ok(arguments)
        }
    }

    /// What follows the `=` in the declaration of a `kind`.
    pub fn initial_value(&mut self, kind: &TypeName) -> Result<Expr> {
        let start = self.span();
        if kind.dimensions == 0 || !self.eat("{") {
            return self.expression();
        }
        let element = TypeName { dimensions: kind.dimensions - 1, ..kind.clone() };
        let items = self.list("}", |parser| parser.nested(|parser| parser.initial_value(&element)))?;
        Ok(self.made(&start, ExprKind::ArrayOf(kind.clone(), items)))
    }

    pub(super) fn expression(&mut self) -> Result<Expr> {
        self.nested(|parser| {
            if parser.at_lambda() {
                return parser.lambda();
            }
            let target = parser.conditional()?;
            let (symbol, tokens) = parser.operator();
            let Some(operator) = symbol.strip_suffix('=') else { return Ok(target) };
            let operator = ASSIGNING.into_iter().find(|known| *known == operator);
            parser.position += tokens;
            let (start, value) = (target.span.clone(), Box::new(parser.expression()?));
            Ok(parser
                .made(&start, ExprKind::Assign { target: target.into(), operator, value, gives_old: false }))
        })
    }

    pub(super) fn made(&self, start: &Span, kind: ExprKind) -> Expr {
        Expr { kind, span: self.since(start) }
    }

    /// The operator that stands here, and its number of tokens.
    fn operator(&self) -> (String, usize) {
        let (mut text, mut tokens) = (self.text().to_owned(), 1);
        while matches!(text.as_str(), ">" | ">>" | ">>>") {
            let next = &self.ahead(tokens).span;
            if next.start != self.ahead(tokens - 1).span.end || !matches!(next.text(), ">" | "=") {
                break;
            }
            text += next.text();
            tokens += 1;
        }
        (text, tokens)
    }

    pub(super) fn conditional(&mut self) -> Result<Expr> {
        let (start, mut arms, mut last) = (self.span(), Vec::new(), self.binary(0)?);
        while self.eat("?") {
            let value = self.expression()?;
            self.expect(":")?;
            arms.push((last, value));
            last = self.binary(0)?;
        }
        Ok(if arms.is_empty() { last } else { self.made(&start, ExprKind::Conditional(arms, last.into())) })
    }

    fn binary(&mut self, loosest: usize) -> Result<Expr> {
        let (start, depth) = (self.span(), self.depth);
        let (mut first, mut rest) = (self.unary()?, Vec::new());
        let chain = |parser: &Self, first: Expr, rest: Vec<_>| match rest.is_empty() {
            true => first,
            false => parser.made(&start, ExprKind::Chain(first.into(), rest)),
        };
        loop {
            let (symbol, tokens) = self.operator();
            let found = LEVELS.iter().enumerate().skip(loosest).find_map(|(level, operators)| {
                operators.iter().find(|operator| **operator == symbol).map(|operator| (level, *operator))
            });
            let Some((level, operator)) = found else { break };
            self.position += tokens;
            if operator == "instanceof" {
                self.descend()?;
                let tested = chain(self, first, std::mem::take(&mut rest));
                let kind = ExprKind::InstanceOf(tested.into(), self.type_name()?);
                first = self.made(&start, kind);
            } else {
                rest.push((operator, self.binary(level + 1)?));
            }
        }
        self.depth = depth;
        Ok(chain(self, first, rest))
    }

    fn unary(&mut self) -> Result<Expr> {
        let start = self.span();
        let kind = if self.text() == "-" && self.ahead(1).kind == Kind::Number {
            self.advance();
            ExprKind::Literal(literal::number(&self.advance(), true)?)
        } else if let Some(operator) = ["-", "+", "!", "~"].into_iter().find(|operator| self.eat(operator)) {
            ExprKind::Unary(operator, self.nested(Self::unary)?.into())
        } else if let Some(operator) = self.step() {
            step(self.nested(Self::unary)?, operator, false)
        } else if let Some(kind) = self.cast() {
            ExprKind::Cast(kind, self.nested(Self::unary)?.into())
        } else {
            return self.postfix();
        };
        Ok(self.made(&start, kind))
    }

    fn step(&mut self) -> Option<&'static str> {
        ["++", "--"].into_iter().find(|operator| self.eat(operator)).map(|operator| &operator[..1])
    }

    /// Takes `(Type)`, if an operand follows it.
    fn cast(&mut self) -> Option<TypeName> {
        let mut after = self.clone();
        let kind = after.eat("(").then(|| after.type_name().ok()).flatten().filter(|_| after.eat(")"))?;
        let operand = match (after.kind(), after.text()) {
            (_, "instanceof") => false,
            (Kind::Word | Kind::Number | Kind::Quoted, _) | (_, "(" | "!" | "~") => true,
            (_, "{") => after.at_braces(),
            (_, "-" | "+" | "++" | "--") => Ty::primitive(kind.name.text()).is_some(),
            _ => false,
        };
        operand.then(|| {
            *self = after;
            kind
        })
    }

    fn postfix(&mut self) -> Result<Expr> {
        let (start, depth) = (self.span(), self.depth);
        let mut target = self.primary()?;
        // After one `?.`, a null passes through the rest of the chain.
        let mut safe = false;
        loop {
            let kind = if matches!(self.text(), "." | "?.") {
                safe |= self.advance().text() == "?.";
                if self.eat("<") {
                    self.list(">", Self::type_name)?;
                }
                // A column may be named as a keyword is.
                let name = if self.kind() == Kind::Word { self.advance() } else { self.name()? };
                match self.arguments()? {
                    Some(arguments) => ExprKind::Call { target: Some(target.into()), name, arguments, safe },
                    None => ExprKind::Field { target: target.into(), name, safe },
                }
            } else if self.eat("::") {
                ExprKind::Reference(target.into(), self.advance())
            } else if self.text() == "[" {
                ExprKind::Index(target.into(), self.enclosed("[", "]")?.into())
            } else if let Some(operator) = self.step() {
                step(target, operator, true)
            } else {
                self.depth = depth;
                return Ok(target);
            };
            self.descend()?;
            target = self.made(&start, kind);
        }
    }

    fn arguments(&mut self) -> Result<Option<Vec<Expr>>> {
        self.eat("(").then(|| self.list(")", Self::expression)).transpose()
    }

    pub(super) fn enclosed(&mut self, open: &str, close: &str) -> Result<Expr> {
        self.expect(open)?;
        let inner = self.expression()?;
        self.expect(close).map(|()| inner)
    }

    fn at_braces(&self) -> bool {
        self.text() == "{" && self.ahead(1).span.text() == "{"
    }

    fn primary(&mut self) -> Result<Expr> {
        let start = self.span();
        let kind = match (self.kind(), start.text()) {
            (Kind::Number, _) => ExprKind::Literal(literal::number(&self.advance(), false)?),
            (Kind::Quoted, _) => ExprKind::Literal(literal::quoted(&self.advance())?),
            (_, "true" | "false") => ExprKind::Literal(Val::boolean(self.advance().text() == "true")),
            _ if self.eat("null") => ExprKind::Literal(Val::NULL),
            _ if self.eat("new") => self.creation()?,
            (_, "(") => self.enclosed("(", ")")?.kind,
            _ if self.at_braces() => {
                self.advance();
                let inner = self.enclosed("{", "}")?;
                self.expect("}").map(|()| inner.kind)?
            }
            _ if self.at_name() || self.text() == "this" => {
                let name = self.advance();
                match self.arguments()? {
                    Some(arguments) => ExprKind::Call { target: None, name, arguments, safe: false },
                    None => ExprKind::Name(name),
                }
            }
            _ => return Err(self.expected("a value")),
        };
        Ok(self.made(&start, kind))
    }

    fn creation(&mut self) -> Result<ExprKind> {
        let mut kind = self.type_name()?;
        if kind.dimensions > 0 && self.text() == "{" {
            return Ok(self.initial_value(&kind)?.kind);
        }
        if let Some(arguments) = self.arguments()? {
            if self.at_braces() {
                let made = self.made(&kind.name.clone(), ExprKind::New(kind, arguments));
                self.advance();
                let code = self.block()?;
                return self.expect("}").map(|()| ExprKind::Filled(made.into(), code.into()));
            }
            return if self.text() == "{" {
                self.anonymous_class()
            } else {
                Ok(ExprKind::New(kind, arguments))
            };
        }
        let mut sizes = Vec::new();
        while self.text() == "[" && self.ahead(1).span.text() != "]" {
            self.descend()?;
            sizes.push(self.enclosed("[", "]")?);
        }
        kind.dimensions = sizes.len() + self.dimensions();
        if sizes.is_empty() { Err(self.expected("`(`")) } else { Ok(ExprKind::NewArray(kind, sizes)) }
    }
}

fn step(target: Expr, operator: &'static str, gives_old: bool) -> ExprKind {
    let one = Expr { kind: ExprKind::Literal(Val::int(1)), span: target.span.clone() };
    ExprKind::Assign { target: target.into(), operator: Some(operator), value: one.into(), gives_old }
}
