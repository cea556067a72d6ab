//! The grammar of statements.

use rowmill_sdk::Result;

use super::{Case, Catch, Declaration, Expr, Parser, Span, Statement, StatementKind, TypeName, lexer::Kind};

impl Parser {
    /// Statements, which are all of the text.
    pub fn whole_code(&mut self) -> Result<Vec<Statement>> {
        self.imports()?;
        let statements = self.statements()?;
        if self.kind() == Kind::End { Ok(statements) } else { Err(self.expected("a statement")) }
    }

    /// Statements in braces.
    pub fn block(&mut self) -> Result<Statement> {
        let open = self.span();
        self.expect("{")?;
        let statements = self.statements()?;
        if self.kind() == Kind::End {
            return Err(open.error("this `{` is never closed"));
        }
        self.expect("}")?;
        Ok(Statement { kind: StatementKind::Block(statements), span: self.since(&open) })
    }

    /// Takes imports, and gives the class of each static one. Rowmill's classes are known by their last
    /// names, and those of a JVM are found through [`Span::imports`].
    pub(super) fn imports(&mut self) -> Result<Vec<Span>> {
        let mut classes = Vec::new();
        while self.eat("import") || self.eat("package") {
            let (is_static, mut path) = (self.eat("static"), Vec::new());
            while self.kind() == Kind::Word || matches!(self.text(), "." | "*") {
                path.push(self.advance());
            }
            classes.extend(path.into_iter().nth_back(2).filter(|_| is_static));
            self.expect(";")?;
        }
        Ok(classes)
    }

    fn statements(&mut self) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        while self.kind() != Kind::End && !matches!(self.text(), "}" | "case" | "default") {
            statements.push(self.statement()?);
        }
        Ok(statements)
    }

    fn statement(&mut self) -> Result<Statement> {
        let start = self.span();
        let kind = self.nested(Self::statement_kind)?;
        Ok(Statement { kind, span: self.since(&start) })
    }

    fn statement_kind(&mut self) -> Result<StatementKind> {
        let before = self.clone();
        let (token, first) = (self.kind(), self.advance());
        let kind = match first.text() {
            _ if token == Kind::SendRow => return Ok(StatementKind::SendRow),
            ";" => return Ok(StatementKind::Block(Vec::new())),
            "if" => return self.choice(),
            "for" => return self.for_loop(),
            "switch" => return self.switch(),
            "try" => return self.attempt(),
            "while" => {
                let (condition, body) = (Some(self.enclosed("(", ")")?), self.statement()?.into());
                return Ok(StatementKind::For { start: Vec::new(), condition, steps: Vec::new(), body });
            }
            "{" => {
                *self = before;
                return Ok(self.block()?.kind);
            }
            // All objects have the same monitor.
            "synchronized" => {
                self.enclosed("(", ")")?;
                return Ok(StatementKind::Synchronized(self.block()?.into()));
            }
            // Java passes over these unless it is told otherwise.
            "assert" => {
                self.expression()?;
                self.eat(":").then(|| self.expression()).transpose()?;
                StatementKind::Block(Vec::new())
            }
            _ if before.at_name() && self.eat(":") => {
                return Ok(StatementKind::Labeled(first, self.statement()?.into()));
            }
            "do" => {
                let body = self.statement()?;
                self.expect("while")?;
                StatementKind::DoWhile(body.into(), self.enclosed("(", ")")?)
            }
            "throw" => StatementKind::Throw(self.expression()?),
            "return" => StatementKind::Return((self.text() != ";").then(|| self.expression()).transpose()?),
            "break" => StatementKind::Break(self.name().ok()),
            "continue" => StatementKind::Continue(self.name().ok()),
            _ => {
                *self = before;
                self.simple()?.kind
            }
        };
        self.expect(";").map(|()| kind)
    }

    /// A declaration or an expression.
    fn simple(&mut self) -> Result<Statement> {
        let start = self.span();
        let Some(kind) = self.declared_type() else {
            return Ok(Statement {
                kind: StatementKind::Expression(self.expression()?),
                span: self.since(&start),
            });
        };
        let mut declarations = Vec::new();
        while declarations.is_empty() || self.eat(",") {
            let mut declaration = self.declarator(&kind)?;
            if self.eat("=") {
                declaration.value = Some(self.initial_value(&declaration.kind)?);
            }
            declarations.push(declaration);
        }
        Ok(Statement { kind: StatementKind::Declare(declarations), span: self.since(&start) })
    }

    /// Takes a type, if a name follows it.
    pub(super) fn declared_type(&mut self) -> Option<TypeName> {
        let mut after = self.clone();
        after.modifiers().ok()?;
        let kind = after.type_name().ok().filter(|_| after.at_name())?;
        *self = after;
        Some(kind)
    }

    /// A name, and any `[]` after it.
    pub(super) fn declarator(&mut self, kind: &TypeName) -> Result<Declaration> {
        let name = self.name()?;
        let kind = TypeName { dimensions: kind.dimensions + self.dimensions(), ..kind.clone() };
        Ok(Declaration { kind, name, value: None })
    }

    fn choice(&mut self) -> Result<StatementKind> {
        let mut arms = Vec::new();
        loop {
            arms.push((self.enclosed("(", ")")?, self.statement()?));
            if !self.eat("else") {
                return Ok(StatementKind::If(arms, None));
            }
            if !self.eat("if") {
                return Ok(StatementKind::If(arms, Some(self.statement()?.into())));
            }
        }
    }

    fn for_loop(&mut self) -> Result<StatementKind> {
        self.expect("(")?;
        let before = self.clone();
        if let Some(kind) = self.declared_type() {
            let item = self.declarator(&kind)?;
            if self.text() == ":" {
                return Ok(StatementKind::ForEach(item, self.enclosed(":", ")")?, self.statement()?.into()));
            }
        }
        *self = before;
        let start = self.list(";", Self::simple)?;
        let condition = (self.text() != ";").then(|| self.expression()).transpose()?;
        self.expect(";")?;
        let steps = self.list(")", Self::simple)?;
        Ok(StatementKind::For { start, condition, steps, body: self.statement()?.into() })
    }

    fn switch(&mut self) -> Result<StatementKind> {
        let (value, mut cases) = (self.enclosed("(", ")")?, Vec::new());
        self.expect("{")?;
        while !self.eat("}") {
            let mut labels = Vec::new();
            if !self.eat("default") {
                self.expect("case")?;
                while labels.is_empty() || self.eat(",") {
                    labels.push(self.nested(Self::conditional)?);
                }
            }
            let span = self.span();
            let body = match self.eat("->") {
                true => vec![self.statement()?, Statement { kind: StatementKind::Break(None), span }],
                false => self.expect(":").and_then(|()| self.statements())?,
            };
            cases.push(Case { labels, body });
        }
        Ok(StatementKind::Switch(value, cases))
    }

    fn attempt(&mut self) -> Result<StatementKind> {
        let has_resources = self.eat("(");
        let (body, mut catches) =
            (if has_resources { self.with_resources()? } else { self.block()? }, Vec::new());
        while self.eat("catch") {
            self.expect("(")?;
            self.modifiers()?;
            let mut classes = Vec::new();
            while classes.is_empty() || self.eat("|") {
                classes.push(self.type_name()?);
            }
            let name = self.name()?;
            self.expect(")")?;
            catches.push(Catch { classes, name, body: self.block()? });
        }
        let finally = self.eat("finally").then(|| self.block().map(Box::new)).transpose()?;
        if catches.is_empty() && finally.is_none() && !has_resources {
            return Err(self.expected("`catch` or `finally`"));
        }
        Ok(StatementKind::Try { body: body.into(), catches, finally })
    }

    /// The resources of a `try` and its block, as code that closes each of them in the end.
    fn with_resources(&mut self) -> Result<Statement> {
        if self.eat(")") {
            return self.block();
        }
        let resource = self.simple()?;
        let StatementKind::Declare(declarations) = &resource.kind else {
            return Err(resource.span.unsupported("a resource that is not declared here"));
        };
        self.eat(";");
        let (name, span) = (&declarations[0].name, resource.span.clone());
        let made = |kind| Statement { kind, span: span.clone() };
        let close = made(StatementKind::Expression(Expr::name(name).call(name.spelled("close"), Vec::new())));
        let body = self.nested(Self::with_resources)?.into();
        let attempt = made(StatementKind::Try { body, catches: Vec::new(), finally: Some(close.into()) });
        Ok(made(StatementKind::Block(vec![resource, attempt])))
    }
}
