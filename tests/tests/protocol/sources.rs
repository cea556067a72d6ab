//! Finds the interfaces and the serde types in the sources.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    path::{Path, PathBuf},
};

use quote::ToTokens;
use syn::{
    Attribute, DeriveInput, Expr, Ident, Item, Lit, Meta, Token, Type, UseTree, Visibility, braced,
    parenthesized,
    parse::{Parse, ParseStream},
    punctuated::Punctuated,
};

/// A named type that may cross the boundary. An interface goes by the name of its reference type.
pub struct Declaration {
    pub name: String,
    pub file: PathBuf,
    pub body: Body,
}

pub enum Body {
    Interface(Vec<Call>),
    Derived(DeriveInput),
    /// A type with its own `impl Serialize`, which only samples can describe.
    HandWritten,
    Alias(Type),
}

pub struct Call {
    pub name: String,
    pub arguments: Vec<(String, Type)>,
    pub result: Type,
}

#[derive(Default)]
pub struct Sources {
    pub declarations: Vec<Declaration>,
    /// The values of the public text constants, which name services, events and resources.
    pub words: BTreeSet<String>,
    /// For each file and each name that it imports, the whole path.
    imports: HashMap<(PathBuf, String), Vec<String>>,
}

impl Sources {
    pub fn parse(files: &[(PathBuf, String)]) -> Self {
        let mut sources = Self::default();
        for (file, text) in files {
            let parsed = syn::parse_file(text).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
            parsed.items.into_iter().for_each(|item| sources.add(file, item));
        }
        sources
    }

    fn add(&mut self, file: &Path, item: Item) {
        let (name, body) = match item {
            Item::Struct(_) | Item::Enum(_) => {
                let derived: DeriveInput = syn::parse2(item.to_token_stream()).unwrap();
                let derives = options(&derived.attrs, "derive");
                if !derives.iter().any(|(name, _)| name == "Serialize" || name == "Deserialize") {
                    return;
                }
                (derived.ident.to_string(), Body::Derived(derived))
            }
            Item::Type(alias) => (alias.ident.to_string(), Body::Alias(*alias.ty)),
            Item::Macro(call) if last_name(&call.mac.path) == "interface" => {
                let interface: Interface = call.mac.parse_body().unwrap();
                (interface.reference, Body::Interface(interface.calls))
            }
            Item::Impl(block) => {
                for member in &block.items {
                    if let syn::ImplItem::Const(constant) = member {
                        self.add_word(&constant.vis, &constant.expr);
                    }
                }
                let name = block.self_ty.to_token_stream().to_string();
                // After a derive with `remote = "Self"`, the trait only calls the derived code.
                let is_derived =
                    self.declarations.iter().any(|known| known.name == name && known.file == file);
                if is_derived
                    || !block.to_token_stream().to_string().contains(&format!("Serialize for {name} "))
                {
                    return;
                }
                (name, Body::HandWritten)
            }
            Item::Const(constant) => return self.add_word(&constant.vis, &constant.expr),
            Item::Use(import) => return self.add_import(file, Vec::new(), &import.tree),
            _ => return,
        };
        self.declarations.push(Declaration { name, file: file.into(), body });
    }

    fn add_word(&mut self, visibility: &Visibility, value: &Expr) {
        if let (Visibility::Public(_), Some(word)) = (visibility, literal_text(value)) {
            self.words.insert(word);
        }
    }

    fn add_import(&mut self, file: &Path, mut path: Vec<String>, tree: &UseTree) {
        let (original, local) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_import(file, path, &step.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_import(file, path.clone(), tree));
            }
            UseTree::Name(name) => (&name.ident, &name.ident),
            UseTree::Rename(rename) => (&rename.ident, &rename.rename),
            UseTree::Glob(_) => return,
        };
        path.push(original.to_string());
        self.imports.insert((file.into(), local.to_string()), path);
    }

    /// `path` as written in `file`, with its first name replaced by what that name imports.
    pub fn expand(&self, file: &Path, path: &syn::Path) -> Vec<String> {
        let mut names: Vec<_> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        if let Some(imported) = self.imports.get(&(file.into(), names[0].clone())) {
            names.splice(..1, imported.iter().cloned());
        }
        names
    }

    /// The index of the declaration that `name` means in `file`: the nearest one, if several have that name.
    pub fn find(&self, file: &Path, name: &str) -> Option<usize> {
        let nearness =
            |other: &Path| file.iter().zip(other).take_while(|(left, right)| left == right).count();
        let mut candidates: Vec<_> = (self.declarations.iter().enumerate())
            .filter(|(_, declaration)| declaration.name == name)
            .map(|(index, declaration)| (nearness(&declaration.file), index))
            .collect();
        candidates.sort();
        let (best, index) = candidates.pop()?;
        let is_tied = candidates.last().is_some_and(|(second, _)| *second == best);
        assert!(!is_tied, "{}: two types that cross the boundary are named `{name}`", file.display());
        Some(index)
    }
}

/// The path and the text of each Rust file under `folder`.
pub fn rust_files(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            files.push((path, text));
        }
    }
    files
}

/// What is listed in each `#[attribute(..)]`, as names with their values.
pub fn options(attributes: &[Attribute], attribute: &str) -> Vec<(String, String)> {
    let lists = attributes.iter().filter(|found| found.path().is_ident(attribute));
    let listed =
        lists.flat_map(|list| list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).unwrap());
    let name_and_value = |option: Meta| match &option {
        Meta::Path(path) => (last_name(path), String::new()),
        Meta::NameValue(pair) => (last_name(&pair.path), literal_text(&pair.value).unwrap_or_default()),
        Meta::List(_) => (option.to_token_stream().to_string(), String::new()),
    };
    listed.map(name_and_value).collect()
}

fn last_name(path: &syn::Path) -> String {
    path.segments.last().unwrap().ident.to_string()
}

fn literal_text(value: &Expr) -> Option<String> {
    match value {
        Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    }
}

/// The body of an `interface!`.
struct Interface {
    reference: String,
    calls: Vec<Call>,
}

impl Parse for Interface {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        input.call(Attribute::parse_outer)?;
        input.parse::<Visibility>()?;
        input.parse::<Token![trait]>()?;
        input.parse::<Ident>()?;
        input.parse::<Token![=>]>()?;
        let reference = input.parse::<Ident>()?.to_string();
        let body;
        braced!(body in input);
        Ok(Self { reference, calls: body.parse_terminated(Call::parse, Token![;])?.into_iter().collect() })
    }
}

impl Parse for Call {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        fn argument(input: ParseStream) -> syn::Result<(String, Type)> {
            let name = input.parse::<Ident>()?.to_string();
            input.parse::<Token![:]>()?;
            Ok((name, input.parse()?))
        }
        input.call(Attribute::parse_outer)?;
        input.parse::<Token![fn]>()?;
        let name = input.parse::<Ident>()?.to_string();
        let list;
        parenthesized!(list in input);
        let arguments = list.parse_terminated(argument, Token![,])?.into_iter().collect();
        input.parse::<Token![->]>()?;
        Ok(Self { name, arguments, result: input.parse()? })
    }
}
