//! The grammar of a routine's file. Only the outline of each static member is read here.

use rowmill_sdk::Result;

use super::{Class, Member, Parser, Span, TypeName, lexer::Kind};

const MODIFIERS: [&str; 10] = [
    "public",
    "protected",
    "private",
    "static",
    "final",
    "abstract",
    "synchronized",
    "volatile",
    "transient",
    "strictfp",
];

impl Parser {
    /// The classes of a file.
    pub fn classes(&mut self) -> Result<Vec<Class>> {
        self.skip_imports()?;
        let mut classes = Vec::new();
        while self.kind() != Kind::End {
            if self.eat(";") {
                continue;
            }
            self.modifiers()?;
            if !self.eat("class") {
                self.skip_member()?;
                continue;
            }
            let (name, mut members) = (self.name()?, Vec::new());
            self.skip_until(&["{"])?;
            self.advance();
            while !self.eat("}") {
                self.member(&mut members)?;
            }
            classes.push(Class { name, members });
        }
        Ok(classes)
    }

    /// Takes modifiers and annotations, and gives the modifiers.
    pub(super) fn modifiers(&mut self) -> Result<Vec<&'static str>> {
        let mut found = Vec::new();
        loop {
            if let Some(modifier) = MODIFIERS.into_iter().find(|modifier| self.eat(modifier)) {
                found.push(modifier);
            } else if self.eat("@") {
                self.type_name()?;
                if self.text() == "(" {
                    self.skip_group()?;
                }
            } else {
                return Ok(found);
            }
        }
    }

    fn member(&mut self, members: &mut Vec<Member>) -> Result<()> {
        let modifiers = self.modifiers()?;
        if !modifiers.contains(&"static") || matches!(self.text(), "class" | "enum" | "interface" | "<") {
            return self.skip_member();
        }
        if self.text() == "{" {
            members.push(Member::Initializer(self.clone()));
            return self.skip_group();
        }
        let kind = self.type_name()?;
        if self.ahead(1).span.text() == "(" {
            let name = self.name()?;
            members.push(self.method(kind, name)?);
            return Ok(());
        }
        loop {
            let field = self.declarator(&kind)?;
            let value = self.eat("=").then(|| self.clone());
            // A comma between type arguments doesn't end the value, so try to parse it first.
            if let Some(mut after) = value.clone()
                && after.initial_value(&field.kind).is_ok()
            {
                *self = after;
            }
            let constant = modifiers.contains(&"final");
            members.push(Member::Field { kind: field.kind, name: field.name, value, constant });
            if !self.eat(",") {
                return self.skip_until(&[";"]).and_then(|()| self.expect(";"));
            }
        }
    }

    fn method(&mut self, result: TypeName, name: Span) -> Result<Member> {
        self.expect("(")?;
        let mut variadic = false;
        let parameters = self.list(")", |parser| {
            parser.modifiers()?;
            let mut kind = parser.type_name()?;
            variadic = parser.eat("...");
            kind.dimensions += usize::from(variadic);
            parser.declarator(&kind)
        })?;
        self.skip_until(&["{", ";"])?;
        let body = self.clone();
        self.skip_group()?;
        Ok(Member::Method { result, name, parameters, variadic, body })
    }

    fn skip_member(&mut self) -> Result<()> {
        self.skip_until(&["{", ";"]).and_then(|()| self.skip_group())
    }

    fn skip_until(&mut self, stops: &[&str]) -> Result<()> {
        while !stops.contains(&self.text()) {
            if self.kind() == Kind::End {
                return Err(self.expected("`}`"));
            }
            self.skip_group()?;
        }
        Ok(())
    }

    /// Takes one token, or a bracket and all up to the one that closes it.
    fn skip_group(&mut self) -> Result<()> {
        let (first, mut open) = (self.span(), 0);
        loop {
            match (self.kind(), self.advance().text()) {
                (Kind::End, _) => return Err(first.error(format!("this `{}` is never closed", first.text()))),
                (_, "(" | "{") => open += 1,
                (_, ")" | "}") => open -= 1,
                _ => {}
            }
            if open <= 0 {
                return Ok(());
            }
        }
    }
}
