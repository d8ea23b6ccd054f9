//! The per-run state of a check.

use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::Serialize;
use triga::{Capabilities, Device, Result};

use crate::{Note, Random, Target, Value};

/// One run of one check: the device, random data, comparisons and notes.
pub struct Context {
    /// The device, which no other check uses concurrently.
    pub device: Device,
    /// Whether exhaustive sweeps are enabled.
    pub thorough: bool,
    pub(crate) target: Target,
    seed: AtomicU64,
    fingerprint: AtomicU64,
    notes: Mutex<Vec<Note>>,
}

impl Context {
    pub(super) fn new(target: Target, device: Device, path: &str, thorough: bool) -> Self {
        let seed = path.bytes().fold(0, |seed, byte| fastrand::Rng::with_seed(seed ^ u64::from(byte)).u64(..));
        Self { device, thorough, target, seed: seed.into(), fingerprint: 0.into(), notes: Mutex::default() }
    }

    /// The device's capabilities.
    pub fn capabilities(&self) -> &Capabilities {
        self.device.capabilities()
    }

    /// Opens the same hardware again, as a device with an empty pool and no kernels.
    pub fn fresh_device(&self) -> Result<Device> {
        self.target.open()
    }

    /// Returns a new random stream, whose seed depends only on the check's name and the number of previous calls.
    pub fn random(&self) -> Random {
        Random::new(self.seed.fetch_add(1, Relaxed))
    }

    /// Reports a measurement, in the output and in the JSON.
    pub fn note(&self, name: impl Display, value: impl Serialize) {
        let value = serde_json::to_value(value).expect("a note is a number, a string or a collection of them");
        self.notes.lock().expect("the notes mutex is not poisoned").push(Note { name: name.to_string(), value });
    }

    /// Adds the hash of `values`, which were only compared within a tolerance, to the fingerprint. Addition commutes,
    /// so the order of calls from different threads has no effect.
    pub(crate) fn add_to_fingerprint<T: Value>(&self, values: &[T]) {
        let mut hasher = DefaultHasher::new();
        values.iter().for_each(|value| value.to_canonical_bits().hash(&mut hasher));
        self.fingerprint.fetch_add(hasher.finish(), Relaxed);
    }

    /// The sum of the hashes from `add_to_fingerprint`.
    pub(super) fn fingerprint(&self) -> u64 {
        self.fingerprint.load(Relaxed)
    }

    pub(super) fn into_notes(self) -> Vec<Note> {
        self.notes.into_inner().expect("the notes mutex is not poisoned")
    }
}
