//! The small C functions that implement WGSL's operations.
//!
//! The writer calls them as `wgsl_<name>` or `wgsl_<name>_<type>`, and this module defines those that a program
//! references. Their templates are in `dialect/*.h`, each under a line `//: <name> [<type>...]`. The first match is
//! used, and a trailing `*` in a name matches any suffix. The text before a file's first template starts every program.
//!
//! | In a template | Stands for |
//! |---|---|
//! | `$FN`, `$NAME` | a function's qualifiers; the helper's whole name |
//! | `$T`, `$BITS` | the type, and its width |
//! | `$U`, `$W` | the unsigned type of that width; the same, but at least `u32`, so that C does not promote it to `int` |
//! | `$F` | the suffix of the C library's functions for the type |
//! | `$ARG`, `$SPACE` | what `*` matched; the pointer qualifier for it, if it is `storage` or `workgroup` |

use std::collections::HashSet;

use naga::Scalar;
use triga_core::{Result, error};

use crate::dialect::Syntax;
use crate::scalar;

const PREFIX: &str = "wgsl_";
const HEADING: &str = "//: ";

/// The lines that start every program.
pub fn format_preamble(syntax: &Syntax) -> String {
    syntax.helpers.iter().filter_map(|file| file.split(HEADING).next()).map(strip_comments).collect()
}

fn strip_comments(code: &str) -> String {
    code.lines().filter(|line| !line.is_empty() && !line.starts_with("//")).flat_map(|line| [line, "\n"]).collect()
}

/// The definitions of the helpers that `code` calls, each after those that it calls itself.
pub fn define_helpers(code: &str, syntax: &Syntax) -> Result<String> {
    let mut helpers = Helpers { syntax, defined: HashSet::new(), text: String::new() };
    helpers.define_referenced(code)?;
    Ok(helpers.text)
}

pub fn has_template(name: &str, syntax: &Syntax) -> bool {
    find_template(name, syntax).is_some()
}

struct Helpers<'a> {
    syntax: &'a Syntax,
    defined: HashSet<String>,
    text: String,
}

impl Helpers<'_> {
    fn define_referenced(&mut self, code: &str) -> Result<()> {
        let is_identifier_char = |c: char| c.is_ascii_alphanumeric() || c == '_';
        for (start, _) in code.match_indices(PREFIX).filter(|&(start, _)| !code[..start].ends_with(is_identifier_char))
        {
            let name = code[start..].split(|c| !is_identifier_char(c)).next().unwrap_or_default();
            if self.defined.insert(name.into()) {
                let definition = self
                    .instantiate(name)
                    .ok_or_else(|| error!(Unsupported, "{} has no `{name}`", self.syntax.name))?;
                self.define_referenced(&definition)?;
                self.text += &definition;
            }
        }
        Ok(())
    }

    fn instantiate(&self, name: &str) -> Option<String> {
        let (ty, argument, body) = find_template(name, self.syntax)?;
        let space = if argument == "workgroup" { self.syntax.workgroup_pointer } else { self.syntax.buffer_pointer };
        let bits = (8 * ty.width).to_string();
        let substitutions = [
            ("$FN", self.syntax.function),
            ("$NAME", name),
            ("$ARG", argument),
            ("$SPACE", space),
            ("$BITS", &bits),
            ("$T", scalar::get_name(ty)),
            ("$U", scalar::get_name(scalar::to_unsigned(ty))),
            ("$W", scalar::get_name(scalar::get_wrapping_type(ty))),
            ("$F", self.syntax.get_suffix(ty)),
        ];
        Some(substitutions.iter().fold(strip_comments(body), |code, (from, to)| code.replace(from, to)))
    }
}

/// A helper's type, what the `*` of its template matched, and the template's body.
fn find_template<'a>(name: &'a str, syntax: &Syntax) -> Option<(Scalar, &'a str, &'static str)> {
    let stem = name.strip_prefix(PREFIX)?;
    let typed = stem.rsplit_once('_').and_then(|(stem, ty)| Some((stem, scalar::from_name(ty)?)));
    let (stem, ty) = typed.unwrap_or((stem, Scalar::F32));
    let mut templates = syntax.helpers.iter().flat_map(|file| file.split(HEADING).skip(1));
    templates
        .find_map(|template| match_template(template, stem, scalar::get_name(ty)))
        .map(|(argument, body)| (ty, argument, body))
}

/// If the template is for this helper: what its `*` matched, and its body.
fn match_template<'a>(template: &'static str, stem: &'a str, ty: &str) -> Option<(&'a str, &'static str)> {
    let (heading, body) = template.split_once('\n')?;
    let mut words = heading.split_whitespace().peekable();
    let pattern = words.next()?;
    let argument = match pattern.strip_suffix('*') {
        Some(start) => stem.strip_prefix(start)?,
        None => (pattern == stem).then_some("")?,
    };
    (words.peek().is_none() || words.any(|word| word == ty)).then(|| (argument, body.trim_end()))
}
