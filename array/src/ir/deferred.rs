//! Errors that an array carries until somebody reads it.
//!
//! A *fatal* error means that some elements are made up, so every read fails. A *skipped update* left the array's
//! elements valid, so one read reports it and later reads succeed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use triga_core::{Error, Result};

/// The slots in the index log. Automatic evaluation keeps all but contrived graphs to fewer gathers than this.
pub const SLOT_COUNT: usize = 2048;
/// The slot of gathers whose indices are known to be in range. It is never read.
pub const UNUSED_SLOT: u32 = SLOT_COUNT as u32;
/// One read reports all of an array's skipped updates, so it need not remember every one.
const MAX_SKIPPED_UPDATES: usize = 16;

/// A set of slots in the index log.
#[derive(Clone, Copy, PartialEq)]
pub struct SlotSet(pub [u32; SLOT_COUNT / 32]);

impl SlotSet {
    pub const EMPTY: Self = Self([0; _]);

    fn contains(&self, slot: usize) -> bool {
        self.0[slot / 32] >> (slot % 32) & 1 == 1
    }

    fn union(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    fn difference(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }
}

/// The outcome of the index checks that share the log between two reads of all of it.
#[derive(Default)]
pub struct CheckBatch {
    failures: Mutex<Vec<(usize, Arc<Failure>)>>,
    is_complete: AtomicBool,
}

impl CheckBatch {
    /// Records the failure of each slot that has none yet.
    pub fn record(&self, errors: impl IntoIterator<Item = (usize, Error)>) {
        let failures = &mut *self.failures.lock();
        failures.extend(errors.into_iter().map(|(slot, error)| (slot, Failure::new(error))));
        failures.sort_by_key(|(slot, _)| *slot);
        failures.dedup_by_key(|(slot, _)| *slot);
    }

    /// Declares that every failure has been recorded.
    pub fn complete(&self) {
        self.is_complete.store(true, Ordering::Release);
    }

    fn is_complete(&self) -> bool {
        self.is_complete.load(Ordering::Acquire)
    }
}

struct Failure {
    error: Error,
    /// Whether it has been reported as the cause of a skipped update.
    is_reported: AtomicBool,
}

impl Failure {
    fn new(error: Error) -> Arc<Self> {
        Arc::new(Self { error, is_reported: AtomicBool::new(false) })
    }
}

/// The errors that an array has, or may turn out to have. By default, none.
#[derive(Clone, Default)]
pub struct DeferredErrors(Option<Arc<ErrorSet>>);

#[derive(Clone, Default)]
struct ErrorSet {
    pending: Option<PendingChecks>,
    fatal: Option<Arc<Failure>>,
    skipped: Vec<Arc<Failure>>,
}

/// Index checks whose results the host has not read, by what their failure would mean.
#[derive(Clone)]
struct PendingChecks {
    batch: Arc<CheckBatch>,
    fatal: SlotSet,
    skipped: SlotSet,
}

impl ErrorSet {
    fn add_skipped(&mut self, failure: &Arc<Failure>) {
        let is_known = self.skipped.iter().any(|known| Arc::ptr_eq(known, failure));
        if !is_known && !failure.is_reported.load(Ordering::Relaxed) && self.skipped.len() < MAX_SKIPPED_UPDATES {
            self.skipped.push(failure.clone());
        }
    }

    /// Replaces the pending checks by the failures that their batch has recorded.
    fn resolve(&self) -> Self {
        let mut resolved = Self { fatal: self.fatal.clone(), ..Self::default() };
        self.skipped.iter().for_each(|failure| resolved.add_skipped(failure));
        if let Some(PendingChecks { batch, fatal, skipped }) = &self.pending {
            for (slot, failure) in batch.failures.lock().iter() {
                if fatal.contains(*slot) {
                    resolved.fatal.get_or_insert_with(|| failure.clone());
                } else if skipped.contains(*slot) {
                    resolved.add_skipped(failure);
                }
            }
        }
        resolved
    }
}

impl From<ErrorSet> for DeferredErrors {
    fn from(set: ErrorSet) -> Self {
        let is_empty = set.pending.is_none() && set.fatal.is_none() && set.skipped.is_empty();
        Self((!is_empty).then(|| Arc::new(set)))
    }
}

impl DeferredErrors {
    /// The errors of a gather's result.
    pub fn from_check(batch: &Arc<CheckBatch>, slot: usize) -> Self {
        let mut fatal = SlotSet::EMPTY;
        fatal.0[slot / 32] = 1 << (slot % 32);
        let pending = PendingChecks { batch: batch.clone(), fatal, skipped: SlotSet::EMPTY };
        ErrorSet { pending: Some(pending), ..ErrorSet::default() }.into()
    }

    /// The errors of an array whose update was skipped because of `error`.
    pub fn from_skipped_update(error: Error) -> Self {
        ErrorSet { skipped: vec![Failure::new(error)], ..ErrorSet::default() }.into()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether the log must be read to know them.
    pub fn is_pending(&self) -> bool {
        self.pending().is_some()
    }

    fn pending(&self) -> Option<&PendingChecks> {
        self.0.as_ref()?.pending.as_ref().filter(|pending| !pending.batch.is_complete())
    }

    /// The same without the checks that have passed and the skipped updates that have been reported.
    pub fn refresh(&self) -> Self {
        match &self.0 {
            Some(set) if !self.is_pending() => set.resolve().into(),
            _ => self.clone(),
        }
    }

    /// The errors of both operands. The device's lock is held, so that at most one batch is incomplete.
    pub fn union(&self, other: &Self) -> Self {
        let (own, other) = (self.refresh(), other.refresh());
        let (Some(first), Some(second)) = (&own.0, &other.0) else { return if own.is_empty() { other } else { own } };
        if Arc::ptr_eq(first, second) {
            return own;
        }
        let mut set = ErrorSet::clone(first);
        set.fatal = set.fatal.or_else(|| second.fatal.clone());
        second.skipped.iter().for_each(|failure| set.add_skipped(failure));
        match (&mut set.pending, &second.pending) {
            (Some(own), Some(other)) => {
                own.fatal = own.fatal.union(&other.fatal);
                own.skipped = own.skipped.union(&other.skipped);
            }
            (own @ None, other) => *own = other.clone(),
            (Some(_), None) => {}
        }
        set.into()
    }

    /// The same errors as causes of a skipped update.
    pub fn to_skipped(&self) -> Self {
        let Some(set) = &self.0 else { return Self::default() };
        let mut set = ErrorSet::clone(set);
        if let Some(fatal) = set.fatal.take() {
            set.add_skipped(&fatal);
        }
        if let Some(pending) = &mut set.pending {
            pending.skipped = pending.skipped.union(&std::mem::replace(&mut pending.fatal, SlotSet::EMPTY));
        }
        set.into()
    }

    /// Fails if an error is already known to be fatal.
    pub fn check_known_fatal(&self) -> Result<()> {
        let fatal = self.refresh().0.and_then(|set| set.fatal.clone());
        fatal.map_or(Ok(()), |failure| Err(failure.error.clone()))
    }

    /// The pending checks whose failure would be fatal for these errors' array, and not for that of `other`.
    pub fn fatal_slots_beyond(&self, other: &Self) -> SlotSet {
        let [own, other] = [self, other].map(|errors| errors.pending().map_or(SlotSet::EMPTY, |checks| checks.fatal));
        own.difference(&other)
    }

    /// The outcome of a read. The batch has recorded the failures of all the pending checks.
    pub fn report(&self) -> Result<()> {
        let Some(set) = &self.0 else { return Ok(()) };
        let ErrorSet { fatal, skipped, .. } = set.resolve();
        if let Some(failure) = fatal {
            return Err(failure.error.clone());
        }
        skipped.iter().for_each(|failure| failure.is_reported.store(true, Ordering::Relaxed));
        skipped.first().map_or(Ok(()), |failure| Err(failure.error.clone()))
    }
}
