//! Finding paths, also in the arguments of macros and attributes, which `syn` leaves as tokens.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};

use super::modules::{Mention, MentionKind};

pub fn mention_of(path: &syn::Path) -> Mention {
    let segments = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
    Mention { segments, line: path.segments[0].ident.span().start().line, kind: MentionKind::Code }
}

/// Each run of names joined by `::`. A macro's arguments can have any syntax, so nothing more is parsed.
pub fn mentions_in_tokens(tokens: TokenStream) -> Vec<Mention> {
    let mut mentions = Vec::new();
    scan(tokens, &[], &mut mentions);
    mentions
}

/// `prefix` is the path before a group of a `use` tree, as in `prefix::{a, b}`.
fn scan(tokens: TokenStream, prefix: &[String], mentions: &mut Vec<Mention>) {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let mut rest = tokens.as_slice();
    let mut segments = prefix.to_vec();
    while let [token, after @ ..] = rest {
        rest = after;
        match token {
            TokenTree::Ident(name) => {
                segments.push(name.to_string());
                if let Some(after_separator) = strip_separator(rest) {
                    rest = after_separator;
                    if continues_path(rest) {
                        continue;
                    }
                }
                mentions.push(Mention { segments, line: name.span().start().line, kind: MentionKind::Code });
            }
            TokenTree::Group(group) => scan(group.stream(), &segments, mentions),
            TokenTree::Punct(_) | TokenTree::Literal(_) => {}
        }
        segments = prefix.to_vec();
    }
}

/// The tokens after a leading `::`.
fn strip_separator(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    let [TokenTree::Punct(first), TokenTree::Punct(second), rest @ ..] = tokens else { return None };
    let is_separator = first.as_char() == ':' && first.spacing() == Spacing::Joint && second.as_char() == ':';
    if is_separator { Some(rest) } else { None }
}

/// After `::`, a name or a group in braces continues a path, while `<` or `*` ends it.
fn continues_path(tokens: &[TokenTree]) -> bool {
    match tokens.first() {
        Some(TokenTree::Ident(_)) => true,
        Some(TokenTree::Group(group)) => group.delimiter() == Delimiter::Brace,
        _ => false,
    }
}

/// The string literals among `tokens` that hold a path of several segments.
pub fn mentions_in_strings(tokens: TokenStream) -> Vec<Mention> {
    let mut mentions = Vec::new();
    for token in tokens {
        if let Ok(literal) = syn::parse2::<syn::LitStr>(token.into())
            && let Ok(path) = literal.parse::<syn::Path>()
            && path.segments.len() > 1
        {
            mentions.push(mention_of(&path));
        }
    }
    mentions
}
