//! A WGSL tokenizer. On every text that naga parses, its tokens match naga's.

use std::ops::Range;

/// A token's range in the text, and the token.
pub(crate) type Token<'a> = (Range<usize>, &'a str);

/// The tokens that [`find_syntax_tokens`] returns for the `<` and `>` of a template list. No source text produces them.
pub(super) const TEMPLATE_START: &str = "<[";
pub(super) const TEMPLATE_END: &str = "]>";

const TWO_CHARACTER_TOKENS: [&str; 9] = ["<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "->"];

fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{200e}' | '\u{200f}')
}

fn is_line_break(character: char) -> bool {
    matches!(character, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// naga rejects any non-ASCII character that is neither blank nor part of an identifier.
fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || !character.is_ascii() && !is_blank(character)
}

/// Whether a token is an identifier or a keyword.
pub(super) fn is_word(token: &str) -> bool {
    token.starts_with(|first: char| is_word_character(first) && !first.is_ascii_digit())
}

/// Whether a token from [`find_syntax_tokens`] is a unary or binary operator.
pub(super) fn is_operator(token: &str) -> bool {
    matches!(token, "+" | "-" | "*" | "/" | "%" | "&" | "|" | "^" | "<" | ">" | "!" | "~")
        || token != "->" && TWO_CHARACTER_TOKENS.contains(&token)
}

/// The words, numbers, strings and other characters of `text` that are not blank or in a comment.
pub(crate) fn tokenize(text: &str) -> impl Iterator<Item = Token<'_>> {
    let (mut position, mut open_comments) = (0, 0_usize);
    std::iter::from_fn(move || {
        loop {
            let rest = &text[position..];
            let first = rest.chars().next()?;
            let (length, is_token) = match rest.as_bytes() {
                [b'/', b'*', ..] => {
                    open_comments += 1;
                    (2, false)
                }
                [b'*', b'/', ..] if open_comments > 0 => {
                    open_comments -= 1;
                    (2, false)
                }
                _ if open_comments > 0 || is_blank(first) => (first.len_utf8(), false),
                [b'/', b'/', ..] => (rest.find(is_line_break).unwrap_or(rest.len()), false),
                [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (measure_number(rest.as_bytes()), true),
                [b'"', ..] => (measure_string(rest.as_bytes()), true),
                _ if is_word_character(first) => {
                    (rest.find(|next| !is_word_character(next)).unwrap_or(rest.len()), true)
                }
                _ => (1, true),
            };
            position += length;
            if is_token {
                return Some((position - length..position, &rest[..length]));
            }
        }
    })
}

fn measure_number(text: &[u8]) -> usize {
    let exponent = if matches!(text, [b'0', b'x' | b'X', ..]) { b'p' } else { b'e' };
    let continues = |&&[previous, next]: &&[u8; 2]| match next {
        b'+' | b'-' => previous.to_ascii_lowercase() == exponent,
        _ => next.is_ascii_alphanumeric() || next == b'.',
    };
    1 + text.array_windows().take_while(continues).count()
}

/// An unterminated string extends to the end of the text.
fn measure_string(text: &[u8]) -> usize {
    let mut length = 1;
    while let Some(&byte) = text.get(length) {
        length += if byte == b'\\' { 2 } else { 1 };
        if byte == b'"' {
            break;
        }
    }
    length.min(text.len())
}

/// As [`tokenize`], with two-character operators joined, and template lists distinguished from comparisons by WGSL's
/// rules.
pub(super) fn find_syntax_tokens(text: &str) -> Vec<Token<'_>> {
    let mut found = Vec::<Token<'_>>::new();
    // For each `<` that may start a template list, its index and the depth of the brackets around it.
    let (mut candidates, mut depth) = (Vec::<(usize, usize)>::new(), 0);
    for (Range { start, mut end }, mut token) in tokenize(text) {
        let (previous_end, previous) = found.last().map_or((0, ""), |(range, token)| (range.end, *token));
        if start < previous_end {
            continue;
        }
        if let Some((index, _)) = candidates.pop_if(|candidate| token == ">" && candidate.1 == depth) {
            (found[index].1, token) = (TEMPLATE_START, TEMPLATE_END);
        } else if let Some(pair) = text.get(start..start + 2).filter(|pair| TWO_CHARACTER_TOKENS.contains(pair)) {
            (token, end) = (pair, start + 2);
        }
        match token {
            "<" if is_word(previous) => candidates.push((found.len(), depth)),
            "(" | "[" => depth += 1,
            ")" | "]" | "&&" | "||" => {
                candidates.truncate(candidates.partition_point(|candidate| candidate.1 < depth));
                depth = depth.saturating_sub(matches!(token, ")" | "]").into());
            }
            "=" | ":" | ";" | "{" => (candidates, depth) = (Vec::new(), 0),
            _ => {}
        }
        found.push((start..end, token));
    }
    found
}
