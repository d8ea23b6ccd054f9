//! Device selectors.

use fastrand::Rng;
use triga::{ErrorKind, find};

use crate::runner::run_cases;
use crate::text::choose_item;

const FRAGMENTS: &[&str] = &[
    "host",
    "host",
    "cpu",
    "gpu",
    "other",
    "opencl",
    "0",
    "0",
    "1",
    "+0",
    "-1",
    "18446744073709551615",
    "18446744073709551616",
    "",
    "hos",
    "İ",
    "\0",
    "\u{a0}",
    "٣",
    "`",
    "{}",
];

fn generate_selector(random: &mut Rng) -> String {
    let count = if random.u8(..50) == 0 { 10_000 } else { random.usize(..5) };
    (0..count)
        .flat_map(|_| [choose_item(random, FRAGMENTS), choose_item(random, &[":", ":", ",", "::", " : ", ""])])
        .collect()
}

#[test]
fn selectors_match_devices_or_give_an_error() {
    run_cases(3000, generate_selector, |selector| {
        let found = find(selector).map_err(|error| error.kind());
        // Selectors ignore case and whitespace.
        assert_eq!(find(&format!(" {}\t", selector.to_ascii_uppercase())).map_err(|error| error.kind()), found);
        match &found {
            Ok(entries) => entries.iter().for_each(|&entry| assert_eq!(find(entry.selector()).unwrap(), [entry])),
            Err(kind) => assert!(matches!(kind, ErrorKind::Argument | ErrorKind::NoDevice | ErrorKind::MissingDriver)),
        }
        found.is_ok()
    });
}
