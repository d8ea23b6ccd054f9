//! Random changes to WGSL text.

use fastrand::Rng;

/// Whitespace and comments, which separate tokens without changing their meaning.
const TRIVIA: &[&str] = &[
    " ",
    "\t",
    "\n",
    "\r\n",
    "\r",
    "\u{b}",
    "\u{85}",
    "\u{200e}",
    "\u{2028}",
    " /**/ ",
    " /*/ ( */ ",
    " /* /* { */ \" */ ",
    " /* // */ ",
    " // /* [\n",
    " //\u{2029}",
    " /* triga_sin_T; fn é */ ",
    " /***/ ",
];

/// Edge-case tokens of the grammar, and tokens that Triga's own passes match.
const FRAGMENTS: &[&str] = &[
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "<",
    ">",
    "<<",
    ">>",
    ">=",
    "==",
    "=",
    ";",
    ",",
    ".",
    ":",
    "->",
    "&",
    "&&",
    "*",
    "-",
    "!",
    "@",
    "/*",
    "*/",
    "//",
    "\"",
    "\\",
    "\0",
    "\u{feff}",
    "\u{a0}",
    "é",
    "e\u{301}",
    "𝒳",
    "0",
    "1u",
    "1.e5",
    ".5f",
    "0x1p-2",
    "0xe+1",
    "4294967295u",
    "-2147483648",
    "1e999",
    "const",
    "let",
    "var",
    "fn",
    "alias",
    "struct",
    "override",
    "enable",
    "requires",
    "subgroups",
    "return",
    "else",
    "for",
    "loop",
    "break",
    "continue",
    "discard",
    "array",
    "array<u32, 2>",
    "array(1, 2)",
    "vec2",
    "ptr<function, u32>",
    "@align(8)",
    "@align",
    "const_assert",
    "workgroupBarrier()",
    "subgroupElect()",
    "T",
    "N",
    "x",
    "triga_",
    "triga_exp_T",
    "triga__T",
    "triga_result",
    "triga_pi_f32",
];

pub fn choose_item<T: Copy>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())]
}

/// Replaces some spaces in `text`, which has no comments, with `TRIVIA`.
pub fn insert_trivia(random: &mut Rng, text: &str) -> String {
    text.split(' ')
        .flat_map(|piece| [piece, if random.u8(..4) == 0 { choose_item(random, TRIVIA) } else { " " }])
        .collect()
}

/// Makes up to three edits, each at a boundary between words.
pub fn mutate_text(random: &mut Rng, text: &str) -> String {
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    let mut pieces = Vec::new();
    for piece in text.split_inclusive(|character| !is_word(character)) {
        let word = piece.trim_end_matches(|character| !is_word(character));
        pieces.extend([word, &piece[word.len()..]].into_iter().filter(|part| !part.is_empty()));
    }
    for _ in 0..random.u8(..4) {
        let start = random.usize(..=pieces.len());
        let range = start..pieces.len().min(start + random.usize(1..6));
        match random.u8(..6) {
            0 => _ = pieces.drain(range),
            1 => _ = pieces.splice(start..start, pieces[range].repeat(choose_item(random, &[1, 1, 70, 1100]))),
            2 if !range.is_empty() => pieces[start] = choose_item(random, &pieces),
            3 if !range.is_empty() => pieces[start] = choose_item(random, FRAGMENTS),
            _ => _ = pieces.splice(start..start, [" ", choose_item(random, FRAGMENTS), " "]),
        }
    }
    pieces.concat()
}
