//! Each layer of the crate refers only to the layers below it.

use std::fs;
use std::path::{Path, PathBuf};

const LAYERS: [&str; 7] = ["ir", "transform", "schedule", "kernel", "runtime", "primitives", "api"];

fn list_rust_files(directory: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(list_rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

/// The highest layer that a line names through `crate::`. Re-exports of the crate's root count as `api`.
fn find_highest_layer(line: &str) -> Option<usize> {
    let code = line.split("//").next()?;
    let find_layer = |path: &str| {
        let module = path.split(|character: char| !character.is_alphanumeric()).next();
        LAYERS.iter().position(|&layer| Some(layer) == module).unwrap_or(LAYERS.len() - 1)
    };
    code.split("crate::").skip(1).map(find_layer).max()
}

#[test]
fn no_layer_imports_a_higher_layer() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    assert_eq!(fs::read_dir(&source).unwrap().count(), LAYERS.len() + 1, "only lib.rs is outside the layers");
    let mut violations = Vec::new();
    for (layer, directory) in LAYERS.iter().map(|name| source.join(name)).enumerate() {
        // Unit tests may build their inputs with the public arrays.
        for file in list_rust_files(&directory).into_iter().filter(|file| !file.ends_with("tests.rs")) {
            let depth = file.strip_prefix(&source).unwrap().iter().count() - usize::from(file.ends_with("mod.rs"));
            let text = fs::read_to_string(&file).unwrap();
            for (index, line) in text.lines().enumerate() {
                let leaves_layer = line.starts_with(&format!("use {}", "super::".repeat(depth)));
                if leaves_layer || find_highest_layer(line).is_some_and(|named| named > layer) {
                    violations.push(format!("{}:{}: {line}", file.display(), index + 1));
                }
            }
        }
    }
    assert!(violations.is_empty(), "imports from a higher layer:\n{}", violations.join("\n"));
}

#[test]
fn paths_are_assigned_to_their_layers() {
    assert_eq!(find_highest_layer("use crate::kernel::Patch; // crate::api"), Some(3));
    assert_eq!(find_highest_layer("crate::ir::f(crate::runtime::g())"), Some(4));
    assert_eq!(find_highest_layer("use crate::{Array, DynArray};"), Some(6));
    assert_eq!(find_highest_layer("pub(crate) fn f()"), None);
}
