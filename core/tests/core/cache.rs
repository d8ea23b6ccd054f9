use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use triga_core::{DiskCache, error};

const CAPACITY: u64 = 64 << 10;

fn make_binary(key: &[&[u8]]) -> Vec<u8> {
    key.join(&b'/').repeat(200)
}

/// Requests the kernel for `key`, checks its binary, and returns whether it had to be built.
fn is_built_on_request(cache: &DiskCache, key: &[&[u8]]) -> bool {
    let built = Cell::new(false);
    let build = || {
        built.set(true);
        Ok((make_binary(key), Some(make_binary(key))))
    };
    assert_eq!(cache.kernel(key, |binary| Ok(binary.to_vec()), build).unwrap(), make_binary(key));
    built.get()
}

fn list_files(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).unwrap().map(|file| file.unwrap().path()).collect()
}

fn create_empty_cache() -> (tempfile::TempDir, PathBuf, DiskCache) {
    let root = tempfile::tempdir().unwrap();
    let directory = root.path().join("not/yet");
    (root, directory.clone(), DiskCache::new(directory, CAPACITY))
}

#[test]
fn only_the_same_key_hits() {
    let (_root, directory, cache) = create_empty_cache();
    assert!(is_built_on_request(&cache, &[b"source", b"driver 1"]));
    assert!(!is_built_on_request(&DiskCache::new(directory, CAPACITY), &[b"source", b"driver 1"]));
    assert!(is_built_on_request(&cache, &[b"source", b"driver 2"]));
    assert!(is_built_on_request(&cache, &[b"sourced", b"river 1"]));
}

#[test]
fn a_corrupt_entry_is_rebuilt() {
    let (_root, directory, cache) = create_empty_cache();
    is_built_on_request(&cache, &[b"other"]);
    let other = list_files(&directory).remove(0);
    is_built_on_request(&cache, &[b"key"]);
    let entry = list_files(&directory).into_iter().find(|file| *file != other).unwrap();
    let original = fs::read(&entry).unwrap();
    let flipped = [&original[..original.len() - 1], b"!"].concat();
    for corrupt in [&original[..original.len() / 2], &[], &flipped, &fs::read(other).unwrap()] {
        fs::write(&entry, corrupt).unwrap();
        assert!(is_built_on_request(&cache, &[b"key"]));
        assert!(!is_built_on_request(&cache, &[b"key"]));
    }
}

#[test]
fn a_binary_that_the_driver_rejects_is_rebuilt() {
    let (_root, _, cache) = create_empty_cache();
    is_built_on_request(&cache, &[b"key"]);
    assert_eq!(cache.kernel(&[b"key"], |_| Err(error!(Driver, "stale")), || Ok((7, None))).unwrap(), 7);
}

#[test]
fn a_directory_that_cannot_be_written_is_a_miss() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let cache = DiskCache::new(file.path().join("kernels"), CAPACITY);
    assert!(is_built_on_request(&cache, &[b"key"]) && is_built_on_request(&cache, &[b"key"]));
}

#[test]
fn many_writers_share_an_empty_cache() {
    let (_root, directory, _) = create_empty_cache();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                (0..20).for_each(|key| _ = is_built_on_request(&DiskCache::new(&directory, CAPACITY), &[&[key]]))
            });
        }
    });
    assert_eq!(list_files(&directory).len(), 20);
}

#[test]
fn cache_stays_within_capacity_and_ignores_other_files() {
    let (_root, directory, cache) = create_empty_cache();
    is_built_on_request(&cache, &[b"first"]);
    fs::write(directory.join("notes.txt"), "").unwrap();
    for key in 0..300_u64 {
        is_built_on_request(&cache, &[&key.to_le_bytes()]);
    }
    let size: u64 = list_files(&directory).iter().map(|file| file.metadata().unwrap().len()).sum();
    assert!((CAPACITY / 2..=CAPACITY).contains(&size), "{size}");
    assert!(directory.join("notes.txt").exists());
}

#[cfg(unix)]
#[test]
fn cache_directory_is_private_or_unused() {
    use std::os::unix::fs::PermissionsExt;
    let (_root, directory, cache) = create_empty_cache();
    is_built_on_request(&cache, &[b"key"]);
    for path in [directory.clone(), list_files(&directory).remove(0)] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    fs::set_permissions(&directory, fs::Permissions::from_mode(0o777)).unwrap();
    assert!(is_built_on_request(&cache, &[b"key"]));
}
