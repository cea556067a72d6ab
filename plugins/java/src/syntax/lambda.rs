//! The grammar of lambdas, and of the anonymous classes that stand for them.

use rowmill_sdk::Result;

use super::{Declaration, Expr, ExprKind, Parser, Statement, StatementKind, TypeName, lexer::Kind};

impl Parser {
    pub(super) fn at_lambda(&self) -> bool {
        let text = |count| self.ahead(count).span.text();
        let is_in_parameters = |count: &usize| {
            self.ahead(*count).kind == Kind::Word || matches!(text(*count), "," | "." | "<" | ">" | "[" | "]")
        };
        match self.text() {
            "(" => (1..).find(|count| !is_in_parameters(count)).is_some_and(|end| text(end + 1) == "->"),
            _ => self.at_name() && text(1) == "->",
        }
    }

    pub(super) fn lambda(&mut self) -> Result<Expr> {
        let parameter = |parser: &mut Self| {
            let kind =
                parser.declared_type().unwrap_or_else(|| TypeName::plain(parser.span().spelled("var")));
            parser.declarator(&kind)
        };
        let start = self.span();
        let parameters: Vec<Declaration> =
            if self.eat("(") { self.list(")", parameter)? } else { vec![parameter(self)?] };
        self.expect("->")?;
        let body = match self.text() {
            "{" => self.block()?,
            _ => self.expression().map(|value| Statement {
                span: value.span.clone(),
                kind: StatementKind::Expression(value),
            })?,
        };
        Ok(self.made(&start, ExprKind::Lambda(parameters, body.into())))
    }

    /// The braces after `new Comparator<T>()`, if they hold one method.
    pub(super) fn anonymous_class(&mut self) -> Result<ExprKind> {
        let unsupported = self.advance().unsupported("an anonymous class that is more than one method");
        let header = self.modifiers().and_then(|_| self.type_name()).and_then(|_| self.name());
        match header.and_then(|_| self.method(None)).map(|method| (method.parameters, method.body)) {
            Ok((parameters, Some(mut body))) if self.eat("}") => {
                Ok(ExprKind::Lambda(parameters, body.block()?.into()))
            }
            _ => Err(unsupported),
        }
    }
}
