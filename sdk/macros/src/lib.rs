//! The attributes `#[settings]` and `#[function]`, which `rowmill-sdk` re-exports and documents.

mod function;

use proc_macro::TokenStream;
use quote::{format_ident, quote};
use syn::{Data, DeriveInput, Expr, Field, Ident, Lit, Meta, ext::IdentExt, parse_macro_input, parse_quote};

#[proc_macro_attribute]
pub fn function(_arguments: TokenStream, item: TokenStream) -> TokenStream {
    function::expand(&parse_macro_input!(item)).unwrap_or_else(syn::Error::into_compile_error).into()
}

#[proc_macro_attribute]
pub fn settings(_arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut item = parse_macro_input!(item as DeriveInput);
    let mut defaults = Vec::new();
    let mut plain_choice = false;
    match &mut item.data {
        Data::Struct(data) => {
            for field in &mut data.fields {
                match take_default(&item.ident, field) {
                    Ok(function) => defaults.extend(function),
                    Err(error) => return error.to_compile_error().into(),
                }
            }
        }
        Data::Enum(data) => plain_choice = data.variants.iter().all(|variant| variant.fields.is_empty()),
        Data::Union(_) => {}
    }
    // A choice is serialised too, so that the reference can show which one is the default.
    let choice = plain_choice
        .then(|| quote!(#[derive(Clone, Copy, Debug, PartialEq, Eq, ::rowmill_sdk::serde::Serialize)]));
    quote! {
        #choice
        #[derive(::rowmill_sdk::serde::Deserialize, ::rowmill_sdk::schemars::JsonSchema)]
        #[serde(crate = "::rowmill_sdk::serde", rename_all = "snake_case")]
        #[schemars(crate = "::rowmill_sdk::schemars")]
        #item
        #(#defaults)*
    }
    .into()
}

/// Turns a field's `#[default]` or `#[default(value)]` into serde's form, and gives the function
/// that the second one needs.
fn take_default(owner: &Ident, field: &mut Field) -> syn::Result<Option<syn::ItemImpl>> {
    let Some(position) = field.attrs.iter().position(|attribute| attribute.path().is_ident("default")) else {
        return Ok(None);
    };
    let attribute = field.attrs.remove(position);
    let (Meta::List(_), Some(name)) = (&attribute.meta, &field.ident) else {
        field.attrs.push(parse_quote!(#[serde(default)]));
        return Ok(None);
    };
    let value = match attribute.parse_args()? {
        Expr::Lit(text) if matches!(text.lit, Lit::Str(_)) => parse_quote!(#text.into()),
        value => value,
    };
    let (function, kind) = (format_ident!("default_{}", name.unraw()), &field.ty);
    let path = format!("{owner}::{function}");
    field.attrs.push(parse_quote!(#[serde(default = #path)]));
    Ok(Some(parse_quote!(impl #owner { fn #function() -> #kind { #value } })))
}
