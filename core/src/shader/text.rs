//! Checks on WGSL text before naga parses it: declared names, and the limits that bound naga's recursion.

use std::ops::Range;

use naga::Span;
use naga::keywords::wgsl::BUILTIN_IDENTIFIER_SET;
use rustc_hash::FxHashSet;

use super::constants;
use super::diagnostic::{Diagnostic, SourceText};
pub(crate) use super::tokens::tokenize;
use super::tokens::{TEMPLATE_END, TEMPLATE_START, Token, find_syntax_tokens, is_operator};
use crate::{ErrorKind, Result, ensure, error};

/// The maximum size of a shader's source in bytes.
pub const MAX_SOURCE_BYTES: usize = 2 << 20;
/// The maximum combined nesting depth of parentheses, brackets, braces and template lists.
pub const MAX_NESTING: usize = 64;
/// The maximum number of chained operators in one expression, plus the `else` branches around its statement.
pub const MAX_CHAIN: usize = 1024;

/// For libraries built on Triga: checks a user's WGSL statements against the limits, and returns them without comments.
/// `name` identifies the text in errors.
pub fn sanitize_fragment(name: &str, text: &str) -> Result<String> {
    let size = text.len();
    ensure!(size <= MAX_SOURCE_BYTES, Limit, "{name}: {size} bytes of WGSL are over the limit of {MAX_SOURCE_BYTES}");
    let (source_text, syntax) = (SourceText { file: name, text, user_range: 0..size }, find_syntax_tokens(text));
    let checked = check_depth(&syntax, MAX_NESTING, MAX_CHAIN).and_then(|()| constants::check_statements(&syntax));
    checked.map_err(|diagnostic| diagnostic.render(name, &source_text))?;
    // Only an unterminated comment or string can consume the last token.
    let terminated = format!("{text}\n;");
    let (mut stripped, mut end) = (String::new(), 0);
    for (range, token) in tokenize(&terminated) {
        if range.start == terminated.len() - 1 {
            return Ok(stripped);
        }
        let gap = &text[end..range.start];
        stripped.extend((!gap.is_empty()).then(|| if gap.contains('\n') { '\n' } else { ' ' }));
        stripped += token;
        end = range.end;
    }
    Err(error!(Compile, "{name}: a `/*` comment or a string has no end"))
}

/// Rejects a shader that would exceed the recursion limit of naga's parser, or the work limit of its constant
/// evaluator.
pub(super) fn check_limits(text: &str) -> Result<(), Diagnostic> {
    let tokens = find_syntax_tokens(text);
    check_depth(&tokens, MAX_NESTING, MAX_CHAIN)?;
    constants::check_module(&tokens)
}

/// Whether a compiler's recursion through `text` fits on an ordinary thread's stack.
pub(crate) fn fits_default_stack(text: &str) -> bool {
    text.len() <= 64 << 10 && check_depth(&find_syntax_tokens(text), 16, 48).is_ok()
}

/// A bracket that has not been closed yet.
struct OpenBracket {
    at: Span,
    /// The length of the enclosing operator chains.
    outer_links: usize,
    /// The part of `outer_links` that precedes the current clause of the enclosing statement.
    clause_links: usize,
    /// The maximum chain length of any item inside the bracket.
    peak_links: usize,
}

/// Rejects nesting beyond `max_nesting`, chains beyond `max_chain`, and unclosed brackets.
fn check_depth(tokens: &[Token<'_>], max_nesting: usize, max_chain: usize) -> Result<(), Diagnostic> {
    let (mut open, mut links, mut clause_links, mut previous) = (Vec::<OpenBracket>::new(), 0, 0, "");
    for &(ref range, token) in tokens {
        let at = Span::from(range.clone());
        let floor = open.last().map_or(0, |bracket| bracket.outer_links);
        if previous == "}" && token != "else" || matches!(token, ";" | ",") {
            (links, clause_links) = (floor, floor);
        }
        match token {
            "(" | "[" | "{" | TEMPLATE_START => {
                links = if token == "{" { clause_links } else { links + usize::from(token == "[") };
                open.push(OpenBracket { at, outer_links: links, clause_links, peak_links: links });
            }
            ")" | "]" | "}" | TEMPLATE_END => {
                // Operators inside an expression's bracket are deeper in the tree than those that follow it, so they
                // still count.
                (links, clause_links) = open.pop().map_or((0, 0), |bracket| {
                    (if token == "}" { bracket.outer_links } else { bracket.peak_links }, bracket.clause_links)
                });
            }
            "else" => (links, clause_links) = (links + 1, links + 1),
            _ => links += usize::from(token == "." || is_operator(token)),
        }
        if let Some(bracket) = open.last_mut() {
            bracket.peak_links = bracket.peak_links.max(links);
        }
        if open.len() > max_nesting {
            let message = format!("brackets are nested more than {max_nesting} deep");
            return Err(Diagnostic::new(ErrorKind::Limit, message).at(at, "move some of this into a function"));
        }
        if links > max_chain {
            let message = format!("more than {max_chain} operators or `else` branches are chained");
            return Err(Diagnostic::new(ErrorKind::Limit, message).at(at, "split it with `let`, or use `switch`"));
        }
        previous = token;
    }
    // naga would report this at the end, which may be in the prelude.
    match open.pop() {
        Some(bracket) => Err(Diagnostic::new(ErrorKind::Compile, "this bracket is never closed").at(bracket.at, "")),
        None => Ok(()),
    }
}

/// The names that `text` declares anywhere.
pub(super) fn find_declared_names(text: &str) -> FxHashSet<&str> {
    let pairs = tokenize(text).zip(tokenize(text).skip(1));
    let names = pairs.filter_map(|((_, first), (_, second))| match (first, second) {
        (name, ":") | ("let" | "var" | "const" | "override" | "fn" | "struct" | "alias", name) => Some(name),
        _ => None,
    });
    names.chain(find_global_names(text).map(|(_, name)| name)).collect()
}

/// The names that `text` declares at module scope, with their ranges.
fn find_global_names(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    let (mut braces, mut is_declaring, mut in_address_space) = (0, false, false);
    tokenize(text).filter(move |&(_, token)| {
        match token {
            "{" => braces += 1,
            "}" => braces -= 1,
            "fn" | "var" | "const" | "override" | "struct" | "alias" => is_declaring = braces == 0,
            "<" | ">" => in_address_space = is_declaring && token == "<",
            _ => return !in_address_space && std::mem::take(&mut is_declaring),
        }
        false
    })
}

/// Rejects a declaration that shadows a built-in that the prelude calls, which would change the prelude's results.
pub(super) fn check_shadowed_built_ins(user_text: &str, prelude: &str) -> Result<(), Diagnostic> {
    let pairs = tokenize(prelude).zip(tokenize(prelude).skip(1));
    let called = pairs.filter_map(|((_, name), (_, next))| matches!(next, "(" | "<").then_some(name));
    let built_ins: FxHashSet<_> = called.filter(|name| BUILTIN_IDENTIFIER_SET.contains(name)).collect();
    let Some((range, name)) = find_global_names(user_text).find(|(_, name)| built_ins.contains(name)) else {
        return Ok(());
    };
    let message = format!("`{name}` hides the built-in of that name, which the `triga_` functions here need");
    Err(Diagnostic::new(ErrorKind::Compile, message).at(range.into(), "give it another name"))
}
