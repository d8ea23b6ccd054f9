//! Compiled kernels on disk.
//!
//! An entry is one file, named by the hash of its key, that contains a checksum and the binary. It is written to a
//! temporary file and renamed, with no lock and no fsync: a reader rebuilds the kernel if the entry is invalid.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use crate::Result;
use crate::environment::get_environment_path;

const DEFAULT_CAPACITY: u64 = 512 << 20;
const DIRECTORY_VARIABLE: &str = "TRIGA_CACHE_DIR";
const ENTRY_SUFFIX: &str = ".triga-kernel";
const PARTIAL_SUFFIX: &str = ".triga-partial";
/// The resolution of an entry's last-use time, and the age at which a partial file is considered abandoned.
const STALE_AGE: Duration = Duration::from_secs(3600);

/// A disk cache of compiled kernels. Any failure counts as a miss. The default value stores nothing.
#[derive(Debug, Default)]
pub struct DiskCache {
    directory: Option<PathBuf>,
    capacity: u64,
    /// The bytes that may still be written before the next eviction scan.
    write_budget: AtomicU64,
}

/// Hashes `parts` with length prefixes, so that different splits of the same bytes have different hashes.
pub(crate) fn digest(parts: &[&[u8]]) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    hasher.finalize()
}

impl DiskCache {
    /// Creates a cache in `directory` that evicts the least recently used entries to stay near `capacity` bytes.
    pub fn new(directory: impl Into<PathBuf>, capacity: u64) -> Self {
        Self { directory: Some(directory.into()), capacity, write_budget: AtomicU64::new(0) }
    }

    /// The cache that devices use: `TRIGA_CACHE_DIR`, or the user's cache directory. A blank variable disables it.
    pub(crate) fn shared() -> &'static Self {
        static SHARED: LazyLock<DiskCache> = LazyLock::new(|| {
            let directory = match std::env::var_os(DIRECTORY_VARIABLE) {
                Some(_) => get_environment_path(DIRECTORY_VARIABLE),
                None => directories::BaseDirs::new().map(|user| user.cache_dir().join("triga")),
            };
            directory.map_or_else(DiskCache::default, |directory| {
                DiskCache::new(directory.join("kernels"), DEFAULT_CAPACITY)
            })
        });
        &SHARED
    }

    /// Returns the kernel for `key`, from `load` on a hit and otherwise from `build`, which also returns the binary to
    /// store. `key` must include everything that the binary depends on.
    pub fn kernel<K>(
        &self,
        key: &[&[u8]],
        load: impl FnOnce(&[u8]) -> Result<K>,
        build: impl FnOnce() -> Result<(K, Option<Vec<u8>>)>,
    ) -> Result<K> {
        let key = digest(&[env!("CARGO_PKG_VERSION").as_bytes(), digest(key).as_bytes()]);
        if let Some(kernel) = self.read_entry(&key).and_then(|entry| load(&entry[blake3::OUT_LEN..]).ok()) {
            return Ok(kernel);
        }
        let (kernel, binary) = build()?;
        if let (Some(directory), Some(binary)) = (&self.directory, binary) {
            // The kernel is valid even if it cannot be cached.
            let _ = self.write_entry(directory, &key, &binary);
        }
        Ok(kernel)
    }

    /// Returns the entry for `key`, including its checksum, if the checksum matches.
    fn read_entry(&self, key: &blake3::Hash) -> Option<Vec<u8>> {
        let directory = self.directory.as_ref().filter(|directory| is_private(directory))?;
        let path = get_entry_path(directory, key);
        let metadata = fs::metadata(&path).ok().filter(|file| file.is_file() && file.len() <= self.capacity)?;
        let entry = fs::read(&path).ok()?;
        let (checksum, binary) = entry.split_first_chunk()?;
        if get_file_age(&metadata) > STALE_AGE {
            let _ = File::options().write(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        }
        (blake3::keyed_hash(key.as_bytes(), binary) == *checksum).then_some(entry)
    }

    fn write_entry(&self, directory: &Path, key: &blake3::Hash, binary: &[u8]) -> io::Result<()> {
        let size = (blake3::OUT_LEN + binary.len()) as u64;
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(directory)?;
        if size > self.capacity / 4 || !is_private(directory) {
            return Ok(());
        }
        let mut file = tempfile::Builder::new().suffix(PARTIAL_SUFFIX).tempfile_in(directory)?;
        file.write_all(blake3::keyed_hash(key.as_bytes(), binary).as_bytes())?;
        file.write_all(binary)?;
        file.persist(get_entry_path(directory, key))?;
        if self.write_budget.try_update(Relaxed, Relaxed, |remaining| remaining.checked_sub(size)).is_err() {
            self.write_budget.store(self.capacity / 8, Relaxed);
            self.evict_entries(directory)?;
        }
        Ok(())
    }

    /// Removes old entries until the next write budget fits. Files without the cache's suffixes are ignored.
    fn evict_entries(&self, directory: &Path) -> io::Result<()> {
        let mut entries = Vec::new();
        for file in fs::read_dir(directory)?.flatten() {
            let (name, Ok(metadata)) = (file.file_name(), file.metadata()) else { continue };
            let name = name.to_string_lossy();
            if name.ends_with(ENTRY_SUFFIX) {
                entries.push((metadata.modified()?, metadata.len(), file.path()));
            } else if name.ends_with(PARTIAL_SUFFIX) && get_file_age(&metadata) > STALE_AGE {
                let _ = fs::remove_file(file.path());
            }
        }
        entries.sort_unstable();
        let mut retained_bytes = 0;
        for (_, size, path) in entries.into_iter().rev() {
            retained_bytes += size;
            if retained_bytes > self.capacity - self.capacity / 8 {
                // Another process may have removed it first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn get_entry_path(directory: &Path, key: &blake3::Hash) -> PathBuf {
    directory.join(format!("{key}{ENTRY_SUFFIX}"))
}

fn get_file_age(file: &fs::Metadata) -> Duration {
    file.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

/// Whether only the current user can write to `directory`. Entries are code, which a CPU driver runs in this process.
#[cfg(unix)]
fn is_private(directory: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: the call has no preconditions.
    let user = unsafe { libc::geteuid() };
    fs::metadata(directory).is_ok_and(|metadata| metadata.uid() == user && metadata.mode() & 0o022 == 0)
}

#[cfg(not(unix))]
fn is_private(_directory: &Path) -> bool {
    true
}
