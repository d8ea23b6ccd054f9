//! Parses the subscripts of `einsum`.

use super::matmul::make_labels_before;
use crate::ir::NodeRef;
use crate::primitives::matmul::{Label, Labels};

/// A letter's label is its ASCII code. The labels of an ellipsis's axes end at this value, below all letters.
const ELLIPSIS_END: usize = NodeRef::MAX_AXES;

/// The letters before an ellipsis, and those after it if there is one.
type Letters<'a> = (&'a [u8], Option<&'a [u8]>);

/// The labels of each operand's axes, and of the result's.
#[derive(Debug)]
pub(crate) struct EinsumSubscripts {
    pub inputs: Vec<Labels>,
    pub output: Labels,
}

fn parse_letters(text: &str) -> Result<Letters<'_>, String> {
    let (before, after) = text.split_once("...").map_or((text, None), |(before, after)| (before, Some(after)));
    match before.chars().chain(after.unwrap_or("").chars()).find(|letter| !letter.is_ascii_alphabetic()) {
        Some(other) => Err(format!("{other:?} is not a subscript; use letters, and `...` at most once for each array")),
        None => Ok((before.as_bytes(), after.map(str::as_bytes))),
    }
}

fn to_labels((before, after): Letters<'_>, elided_count: usize) -> Labels {
    [before, &make_labels_before(ELLIPSIS_END, elided_count), after.unwrap_or_default()].concat().into()
}

fn describe_label(label: Label) -> String {
    if label.is_ascii_alphabetic() { format!("`{}`", char::from(label)) } else { "an axis of `...`".into() }
}

impl EinsumSubscripts {
    /// Parses `text` for operands of `shapes`. The error describes the invalid part.
    pub fn parse(text: &str, shapes: &[&[usize]]) -> Result<Self, String> {
        let text: String = text.split_whitespace().collect();
        let (inputs, output) = text.split_once("->").map_or((&*text, None), |(inputs, output)| (inputs, Some(output)));
        let operand_count = inputs.split(',').count();
        if operand_count != shapes.len() {
            return Err(format!("the subscripts are for {operand_count} arrays, but there are {}", shapes.len()));
        }

        let mut max_elided_count = 0;
        let parse_input = |(text, shape): (&str, &&[usize])| {
            let (before, after) = parse_letters(text)?;
            let elided_count = shape.len().checked_sub(before.len() + after.map_or(0, <[u8]>::len));
            let elided_count = elided_count.filter(|&elided_count| elided_count == 0 || after.is_some());
            let elided_count =
                elided_count.ok_or_else(|| format!("`{text}` needs a letter for each axis of shape {shape:?}"))?;
            max_elided_count = max_elided_count.max(elided_count);
            Ok(to_labels((before, after), elided_count))
        };
        let inputs: Vec<Labels> = inputs.split(',').zip(shapes).map(parse_input).collect::<Result<_, String>>()?;

        let mut use_counts = [0usize; 128];
        inputs.iter().flatten().for_each(|&label| use_counts[usize::from(label)] += 1);
        let unique_letters: Vec<u8> = (b'A'..=b'z').filter(|&letter| use_counts[usize::from(letter)] == 1).collect();
        let output = output.map_or(Ok((&[][..], Some(&unique_letters[..]))), parse_letters)?;
        if max_elided_count > 0 && output.1.is_none() {
            return Err("the result needs `...` too, for the axes that it stands for".into());
        }
        let output = to_labels(output, max_elided_count);
        for (axis, &label) in output.iter().enumerate() {
            if use_counts[usize::from(label)] == 0 || output[..axis].contains(&label) {
                return Err(format!(
                    "{} may be in the result only once, and only if an array has it",
                    describe_label(label)
                ));
            }
        }
        Ok(Self { inputs, output })
    }

    /// Checks that each label has one extent, or else 1 in arrays where it broadcasts.
    pub fn check_extents(&self, shapes: &[&[usize]]) -> Result<(), String> {
        let mut extents = [1; 128];
        for (labels, shape) in self.inputs.iter().zip(shapes) {
            for (axis, (&label, &extent)) in labels.iter().zip(*shape).enumerate() {
                let known = &mut extents[usize::from(label)];
                let on_diagonal = labels[..axis].iter().position(|&earlier| earlier == label).map(|axis| shape[axis]);
                let other = on_diagonal.unwrap_or(if *known == 1 || extent == 1 { extent } else { *known });
                if other != extent {
                    return Err(format!(
                        "{} has extent {extent} in shape {shape:?}, but also {other}",
                        describe_label(label)
                    ));
                }
                *known = if extent == 1 { *known } else { extent };
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;

    use super::*;

    /// The labels of the result, with a dot for each elided axis, or the error message.
    fn describe_output(text: &str, shapes: &[&[usize]]) -> String {
        let subscripts =
            EinsumSubscripts::parse(text, shapes).and_then(|parsed| parsed.check_extents(shapes).map(|()| parsed));
        let to_char = |&label: &Label| if label.is_ascii_alphabetic() { char::from(label) } else { '.' };
        subscripts.map_or_else(|reason| reason, |parsed| parsed.output.iter().map(to_char).collect())
    }

    #[test]
    fn implicit_output_has_unique_letters_in_order() {
        assert_eq!(describe_output("kj, jB", &[&[2, 3], &[3, 4]]), "Bk");
        assert_eq!(describe_output("z...ii,...a", &[&[1, 5, 2, 2], &[6, 1, 7]]), "..az");
        assert_eq!(describe_output("", &[&[]]), "");
    }

    #[test]
    fn reports_invalid_subscripts() {
        assert_snapshot!(describe_output("ij,jk", &[&[2, 3]]), @"the subscripts are for 2 arrays, but there are 1");
        assert_snapshot!(describe_output("i..j", &[&[2, 3]]), @"'.' is not a subscript; use letters, and `...` at most once for each array");
        assert_snapshot!(describe_output("i", &[&[2, 3]]), @"`i` needs a letter for each axis of shape [2, 3]");
        assert_snapshot!(describe_output("i...->i", &[&[2, 3]]), @"the result needs `...` too, for the axes that it stands for");
        assert_snapshot!(describe_output("i->ii", &[&[2]]), @"`i` may be in the result only once, and only if an array has it");
        assert_snapshot!(describe_output("ii", &[&[1, 3]]), @"`i` has extent 3 in shape [1, 3], but also 1");
        assert_snapshot!(describe_output("...,...", &[&[2], &[3]]), @"an axis of `...` has extent 3 in shape [3], but also 2");
    }
}
