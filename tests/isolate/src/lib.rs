//! A `#[test]` attribute that gives each test a process of its own. `tests/support/alone.rs` says why.

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

/// Rust's own `#[test]`, with a first statement added to the function.
///
/// A test that should panic is left in the shared process, where the harness can see the panic.
#[proc_macro_attribute]
pub fn test(_: TokenStream, function: TokenStream) -> TokenStream {
    let mut tokens = Vec::from_iter(function);
    let Some(TokenTree::Group(body)) = tokens.pop() else { panic!("a test must be a function") };
    let words = Vec::from_iter(tokens.iter().map(TokenTree::to_string));
    let name = words.iter().skip_while(|word| *word != "fn").nth(1).expect("a function's name");

    let mut statements = TokenStream::new();
    if !words.iter().any(|word| word.starts_with("[should_panic")) {
        let call = format!("crate::support::alone::ran_in_a_child(module_path!(), {name:?})");
        statements = format!("if {call} {{ return; }}").parse().unwrap();
    }
    statements.extend(body.stream());
    let mut new_body = Group::new(Delimiter::Brace, statements);
    new_body.set_span(body.span());

    let mut test: TokenStream = "#[::core::prelude::v1::test]".parse().unwrap();
    test.extend(tokens.into_iter().chain([new_body.into()]));
    test
}
