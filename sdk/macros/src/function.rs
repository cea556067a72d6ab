//! `#[function]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{FnArg, ItemFn, Meta, Pat, ext::IdentExt};

/// Keeps the function as it is, and adds a type of the same name for `pack!` to list.
pub fn expand(function: &ItemFn) -> syn::Result<TokenStream> {
    let (name, visibility) = (&function.sig.ident, &function.vis);
    let lines = function.attrs.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => Some(&doc.value),
        _ => None,
    });
    let parameters = function.sig.inputs.iter().map(|input| match input {
        FnArg::Typed(typed) if let Pat::Ident(plain) = &*typed.pat => Ok(plain.ident.unraw().to_string()),
        _ => Err(syn::Error::new_spanned(input, "each parameter needs a plain name, for the reference")),
    });
    let parameters = parameters.collect::<syn::Result<Vec<_>>>()?;
    Ok(quote! {
        #function

        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #visibility enum #name {}

        impl ::rowmill_sdk::function::Lifted for #name {
            const ABOUT: &str = concat!(#(#lines, "\n"),*);
            const PARAMETERS: &[&str] = &[#(#parameters),*];

            fn types() -> (Vec<::rowmill_sdk::Type>, ::rowmill_sdk::Type) {
                ::rowmill_sdk::function::Plain::types(&#name)
            }

            fn apply(arguments: &::rowmill_sdk::Batch) -> ::rowmill_sdk::Result<::rowmill_sdk::language::Applied> {
                ::rowmill_sdk::function::Plain::apply(&#name, arguments)
            }
        }
    })
}
