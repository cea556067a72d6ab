//! Reads a data model from XML Schema, with Talend's annotations.

use std::cmp::Ordering::{Equal, Greater, Less};

use regex::Regex;
use rowmill_sdk::{Context, Result, bail, error};

use super::{Entity, Facet, Field, Generator, Kind, Model, Reference, Simple};
use crate::xml::{self, Element, local};

const MAX_FIELDS: usize = 1000;
/// How far types, groups and keys may lead through one another.
const MAX_NESTING: usize = 40;
/// How many declarations are visited for one element, since groups can multiply them.
const MAX_PARTICLES: usize = 20 * MAX_FIELDS;

impl Model {
    pub fn from_xsd(text: &str) -> Result<Self> {
        let schema = Element::parse(text)?;
        if schema.local_name() != "schema" {
            bail!("its root is <{}>, and that of a data model is <xsd:schema>", schema.name);
        }
        let declared: Vec<_> = schema.all("element").filter(|element| key_of(element).is_some()).collect();
        if declared.is_empty() {
            return Err(
                error!("it has no entity").help("give each top-level element its key, in an `xsd:unique`")
            );
        }
        let reader = Reader {
            schema: &schema,
            entities: declared.iter().filter_map(|one| one.attribute("name")).collect(),
        };
        let entities = declared.iter().map(|element| reader.entity(element)).collect::<Result<_>>()?;
        let model = Self { entities };
        (0..model.entities.len()).try_for_each(|entity| model.check_key(entity, 0))?;
        Ok(model)
    }

    fn check_key(&self, entity: usize, depth: usize) -> Result<()> {
        let entity = &self.entities[entity];
        if depth > MAX_NESTING {
            bail!("the key of `{}` is a foreign key that leads back to itself", entity.name);
        }
        let mut references =
            entity.keys.iter().filter_map(|&key| entity.fields[key].simple.as_ref()?.reference.as_ref());
        references.try_for_each(|reference| self.check_key(reference.entity, depth + 1))
    }
}

fn key_of(element: &Element) -> Option<&Element> {
    element.child("unique").or_else(|| element.child("key"))
}

fn deeper(depth: usize) -> Result<usize> {
    if depth >= MAX_NESTING {
        bail!("a type holds itself, or nests more than {MAX_NESTING} deep");
    }
    Ok(depth + 1)
}

/// An element's declaration, and how often it may stand there.
#[derive(Clone, Copy)]
struct Particle<'a> {
    node: &'a Element,
    required: bool,
    most: usize,
}

impl<'a> Particle<'a> {
    fn once(node: &'a Element) -> Self {
        Self { node, required: true, most: 1 }
    }

    /// `node`, which stands inside this one.
    fn inner(self, node: &'a Element) -> Self {
        let most = node.attribute("maxOccurs").map_or(1, |most| most.trim().parse().unwrap_or(usize::MAX));
        let optional = node.attribute("minOccurs") == Some("0") || node.attribute("nillable") == Some("true");
        let required = self.required && !optional && self.node.local_name() != "choice";
        Self { node, required, most: self.most.saturating_mul(most) }
    }
}

struct Reader<'a> {
    schema: &'a Element,
    entities: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    fn global(&self, sort: &str, name: &str) -> Option<&'a Element> {
        self.schema.all(sort).find(|node| node.attribute("name") == Some(local(name)))
    }

    /// What `node` refers to with `ref`, or else itself.
    fn referred(&self, node: &'a Element) -> Result<&'a Element> {
        let Some(name) = node.attribute("ref") else { return Ok(node) };
        self.global(node.local_name(), name)
            .ok_or_else(|| error!("the {} `{name}` is not declared", node.local_name()))
    }

    fn entity(&self, declaration: &'a Element) -> Result<Entity> {
        let name = declaration.attribute("name").unwrap_or_default();
        let mut entity = Entity { name: name.into(), fields: Vec::new(), keys: Vec::new() };
        self.add_field(&mut entity, None, Particle::once(declaration), 0)
            .context(|| format!("entity `{name}`"))?;
        for part in key_of(declaration).into_iter().flat_map(|key| key.all("field")) {
            let path = part.attribute("xpath").unwrap_or_default().trim_start_matches("./");
            let key = entity.field(path)?;
            if entity.fields[key].many || entity.fields[key].simple.is_none() {
                bail!("`{name}/{path}` can't be a key, since it is not a single value");
            }
            entity.keys.push(key);
        }
        if entity.keys.is_empty() || entity.fields[0].simple.is_some() {
            bail!("the entity `{name}` has no key field");
        }
        Ok(entity)
    }

    fn add_field(
        &self,
        entity: &mut Entity,
        parent: Option<usize>,
        particle: Particle<'a>,
        depth: usize,
    ) -> Result<()> {
        let declaration = self.referred(particle.node)?;
        let name = declaration.attribute("name").unwrap_or_default();
        let number = entity.fields.len();
        if !xml::is_name(name) {
            bail!("{name:?} is not a name for an element");
        } else if number > MAX_FIELDS {
            bail!("it has more than {MAX_FIELDS} fields");
        }
        let (path, under_many) = match parent.map(|parent| &entity.fields[parent]) {
            None => (String::new(), false),
            Some(parent) if parent.path.is_empty() => (name.into(), false),
            Some(parent) => (format!("{}/{name}", parent.path), parent.many),
        };
        // A name that is declared again, by another subtype or branch of a choice, is the same field.
        if entity.fields.iter().any(|field| field.path == path) {
            return Ok(());
        }
        let complex = declaration
            .child("complexType")
            .or_else(|| self.global("complexType", declaration.attribute("type")?));
        let simple = match complex.filter(|complex| complex.child("simpleContent").is_none()) {
            Some(_) => None,
            None => Some(self.leaf(declaration, particle.node).context(|| format!("field `{path}`"))?),
        };
        let mut particles = Vec::new();
        if let (Some(complex), None) = (complex, &simple) {
            self.gather(Particle::once(complex), &mut particles, depth)?;
            self.gather_subtypes(complex, &mut particles, depth)?;
        }
        let Particle { required, most, .. } = particle;
        let many = under_many || most > 1;
        entity.fields.push(Field {
            name: name.into(),
            path,
            required,
            most,
            many,
            children: Vec::new(),
            simple,
        });
        parent.inspect(|&parent| entity.fields[parent].children.push(number));
        let mut elements = particles.into_iter().filter(|particle| particle.node.local_name() == "element");
        elements.try_for_each(|child| self.add_field(entity, Some(number), child, deeper(depth)?))
    }

    /// Lists all that a type or a group holds, through its groups and its base type.
    fn gather(&self, holder: Particle<'a>, found: &mut Vec<Particle<'a>>, depth: usize) -> Result<()> {
        if found.len() > MAX_PARTICLES {
            bail!("it has more than {MAX_FIELDS} fields");
        }
        let node = self.referred(holder.node)?;
        if node.local_name() == "extension"
            && let Some(base) = node.attribute("base").and_then(|base| self.global("complexType", base))
        {
            self.gather(holder.inner(base), found, deeper(depth)?)?;
        }
        for child in &node.children {
            found.push(holder.inner(child));
            if let "sequence" | "all" | "choice" | "group" | "complexContent" | "extension" | "restriction" =
                child.local_name()
            {
                self.gather(holder.inner(child), found, deeper(depth)?)?;
            }
        }
        Ok(())
    }

    /// With `xsi:type`, an element may have the fields of any type that extends its own.
    fn gather_subtypes(&self, base: &Element, found: &mut Vec<Particle<'a>>, depth: usize) -> Result<()> {
        for subtype in self.schema.all("complexType") {
            let Some(extension) =
                subtype.child("complexContent").and_then(|content| content.child("extension"))
            else {
                continue;
            };
            if base.attribute("name").is_some_and(|name| extension.attribute("base").map(local) == Some(name))
            {
                self.gather(Particle { required: false, ..Particle::once(extension) }, found, depth)?;
                self.gather_subtypes(subtype, found, deeper(depth)?)?;
            }
        }
        Ok(())
    }

    /// `usage` is where the element stands, which has annotations of its own if it is a `ref`.
    fn leaf(&self, declaration: &Element, usage: &Element) -> Result<Simple> {
        let note = |source: &str| {
            let mut notes =
                [usage, declaration].into_iter().flat_map(|node| node.select("annotation/appinfo"));
            notes.find(|note| note.attribute("source") == Some(source)).map(|note| note.text.trim())
        };
        let Some(target) = note("X_ForeignKey") else { return self.simple(declaration, 0) };
        let name = target.trim_start_matches('/').split(['/', '[']).next().unwrap_or_default();
        let entity = self.entities.iter().position(|entity| *entity == name);
        let reference = Reference {
            entity: entity.ok_or_else(|| {
                error!("it points at `{name}`, which is no entity").suggest(name, &self.entities)
            })?,
            enforced: note("X_FKIntegrity") != Some("false"),
            may_override: note("X_FKIntegrity_Override") == Some("true"),
        };
        Ok(Simple { reference: Some(reference), ..Simple::default() })
    }

    /// The text that an element, a type or a derivation describes.
    fn simple(&self, node: &Element, depth: usize) -> Result<Simple> {
        let holders = ["simpleType", "complexType", "simpleContent", "restriction", "extension"];
        let mut simple = match (
            node.attribute("type").or(node.attribute("base")),
            holders.iter().find_map(|name| node.child(name)),
        ) {
            (Some(name), _) => self.named(name, deeper(depth)?)?,
            (None, Some(inner)) => self.simple(inner, deeper(depth)?)?,
            (None, None) => Simple::default(),
        };
        if node.local_name() == "restriction" {
            simple.facets.extend(facets(node, &simple.kind)?);
        }
        Ok(simple)
    }

    fn named(&self, name: &str, depth: usize) -> Result<Simple> {
        let own = self.global("simpleType", name).or_else(|| self.global("complexType", name));
        let built_in = Kind::built_in(local(name)).filter(|_| name.contains(':') || own.is_none());
        Ok(match (local(name), built_in, own) {
            ("AUTO_INCREMENT", ..) => Simple { generator: Some(Generator::Counter), ..Simple::default() },
            ("UUID", ..) => Simple { generator: Some(Generator::Uuid), ..Simple::default() },
            (_, Some(kind), _) => Simple { kind, ..Simple::default() },
            (_, _, Some(own)) => self.simple(own, depth)?,
            // Studio offers these without always declaring them.
            ("MULTI_LINGUAL" | "PICTURE" | "URL", ..) => Simple::default(),
            _ => bail!("the type `{name}` is not declared"),
        })
    }
}

fn facets(restriction: &Element, kind: &Kind) -> Result<Vec<Facet>> {
    let (mut facets, mut choices, mut patterns) = (Vec::new(), Vec::new(), Vec::new());
    for facet in &restriction.children {
        let value = facet.attribute("value").unwrap_or_default();
        let count = || value.trim().parse::<usize>().context(|| format!("<{}>", facet.name));
        let bound = |allowed, words: &str| {
            kind.cell(value).map(|limit| Facet::Bound(allowed, limit, format!("{words} {value}")))
        };
        match facet.local_name() {
            "enumeration" => choices.push(value.to_owned()),
            "pattern" => patterns.push(value),
            "length" => facets.push(Facet::Length(count()?..=count()?)),
            "minLength" => facets.push(Facet::Length(count()?..=usize::MAX)),
            "maxLength" => facets.push(Facet::Length(0..=count()?)),
            "totalDigits" => facets.push(Facet::Digits { total: count()?, fraction: usize::MAX }),
            "fractionDigits" => facets.push(Facet::Digits { total: usize::MAX, fraction: count()? }),
            "minInclusive" => facets.push(bound(&[Equal, Greater], "at least")?),
            "maxInclusive" => facets.push(bound(&[Equal, Less], "at most")?),
            "minExclusive" => facets.push(bound(&[Greater], "above")?),
            "maxExclusive" => facets.push(bound(&[Less], "below")?),
            _ => {}
        }
    }
    if !choices.is_empty() {
        facets.push(Facet::OneOf(
            choices.iter().map(|choice| kind.cell(choice)).collect::<Result<_>>()?,
            choices,
        ));
    }
    if !patterns.is_empty() {
        let written = patterns.join("|");
        match Regex::new(&format!("^(?:{})$", translate(&written))) {
            Ok(pattern) => facets.push(Facet::Pattern(pattern, written)),
            Err(_) => rowmill_sdk::tracing::warn!(
                "the data model's pattern `{written}` is not understood, so it is not checked"
            ),
        }
    }
    Ok(facets)
}

/// XML Schema's patterns have no anchors, and subtract one class from another with a single `-`.
fn translate(pattern: &str) -> String {
    let (mut translated, mut classes, mut letters) = (String::new(), 0_usize, pattern.chars().peekable());
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => {
                translated.extend([letter].into_iter().chain(letters.next()));
                continue;
            }
            '^' | '$' if classes == 0 => translated.push('\\'),
            '-' if classes > 0 && letters.peek() == Some(&'[') => translated.push('-'),
            '[' => classes += 1,
            ']' => classes = classes.saturating_sub(1),
            _ => {}
        }
        translated.push(letter);
    }
    translated
}
