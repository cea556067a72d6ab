//! The grammar of a routine's file. Only the outline of each member is read here.

use rowmill_sdk::Result;

use super::{Class, Declaration, Member, MemberKind, Method, Parser, Span, TypeName, lexer::Kind};

const MODIFIERS: [&str; 11] = [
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
    "native",
];

impl Member {
    fn new(name: Span, modifiers: &[&str], kind: MemberKind) -> Self {
        Self {
            name,
            is_static: modifiers.contains(&"static"),
            is_synchronized: modifiers.contains(&"synchronized"),
            #[cfg(test)]
            is_private: modifiers.contains(&"private"),
            kind,
        }
    }
}

impl Parser {
    /// The classes of a file, with those that are declared inside others.
    pub fn classes(&mut self) -> Result<Vec<Class>> {
        let (imports, mut classes) = (self.imports()?, Vec::<Class>::new());
        while self.kind() != Kind::End {
            self.modifiers()?;
            if !self.class(&[], &mut classes)? {
                self.skip_member()?;
            }
        }
        classes.iter_mut().for_each(|class| class.static_imports.clone_from(&imports));
        Ok(classes)
    }

    /// Takes a class, if one starts here.
    fn class(&mut self, outer: &[Span], classes: &mut Vec<Class>) -> Result<bool> {
        let Some(word) = ["class", "interface", "enum"].into_iter().find(|word| self.eat(word)) else {
            return Ok(false);
        };
        let mut class = Class {
            name: self.name()?,
            outer: outer.into(),
            is_enum: word == "enum",
            mixes_bits: false,
            type_parameters: self.type_parameters()?,
            superclass: if word == "class" && self.eat("extends") {
                Some(self.type_name()?.name)
            } else {
                None
            },
            interfaces: Vec::new(),
            static_imports: Vec::new(),
            members: Vec::new(),
        };
        while self.eat("implements") || self.eat("extends") || self.eat(",") {
            class.interfaces.push(self.type_name()?.name);
        }
        let open = self.position;
        self.expect("{")?;
        while class.is_enum && self.modifiers().is_ok() && self.at_name() {
            let (name, kind) = (self.advance(), MemberKind::Constant(self.clone()));
            class.members.push(Member::new(name, &["static"], kind));
            self.skip_until(&[",", ";", "}"])?;
            self.eat(",");
        }
        let path = [outer, std::slice::from_ref(&class.name)].concat();
        while !self.eat("}") {
            self.eat("default");
            let modifiers = self.modifiers()?;
            if self.eat(";") || self.nested(|parser| parser.class(&path, classes))? {
                continue;
            }
            // A member that can't be read is a mistake only where it is missed.
            let before = self.clone();
            if self.member(&modifiers, word == "interface", &mut class).is_err() {
                *self = before;
                self.skip_member()?;
            }
        }
        if !class.members.iter().any(|member| member.name.text() == "new") {
            let kind = MemberKind::Method(Method::default());
            class.members.push(Member::new(class.name.spelled("new"), &[], kind));
        }
        class.mixes_bits = self.mixed_bits_since(open);
        classes.push(class);
        Ok(true)
    }

    fn type_parameters(&mut self) -> Result<Vec<Span>> {
        let parameter = |parser: &mut Self| {
            let name = parser.name()?;
            while parser.eat("extends") || parser.eat("&") {
                parser.type_name()?;
            }
            Ok(name)
        };
        if self.eat("<") { self.list(">", parameter) } else { Ok(Vec::new()) }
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

    fn member(&mut self, modifiers: &[&str], in_interface: bool, class: &mut Class) -> Result<()> {
        if self.text() == "{" {
            class.members.push(Member::new(self.span(), modifiers, MemberKind::Initializer(self.clone())));
            return self.skip_group();
        }
        class.type_parameters.extend(self.type_parameters()?);
        let kind = self.type_name()?;
        if self.text() == "(" || self.ahead(1).span.text() == "(" {
            let (name, result) = match self.text() {
                "(" => (kind.name.spelled("new"), None),
                _ => (self.name()?, Some(kind)),
            };
            class.members.push(Member::new(name, modifiers, MemberKind::Method(self.method(result)?)));
            return Ok(());
        }
        loop {
            let Declaration { kind, name, .. } = self.declarator(&kind)?;
            let value = self.eat("=").then(|| self.clone());
            // A comma between type arguments doesn't end the value, so try to parse it first.
            if let Some(mut after) = value.clone()
                && after.initial_value(&kind).is_ok()
            {
                *self = after;
            }
            let kind =
                MemberKind::Field { kind, value, is_final: in_interface || modifiers.contains(&"final") };
            class.members.push(Member::new(name, if in_interface { &["static"] } else { modifiers }, kind));
            if !self.eat(",") {
                return self.skip_until(&[";"]).and_then(|()| self.expect(";"));
            }
        }
    }

    /// What follows a method's name.
    pub(super) fn method(&mut self, result: Option<TypeName>) -> Result<Method> {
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
        let body = (self.text() == "{").then(|| self.clone());
        self.skip_group()?;
        Ok(Method { result, parameters, variadic, body })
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
