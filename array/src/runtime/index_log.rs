//! Detects indices out of range without waiting for the device.
//!
//! Each checked gather gets a slot in a log on the device, which its kernel fills if an index is out of range. An array's
//! [`DeferredErrors`] name the slots that it depends on. The log is read when such an array is, or when no slot is free.

use std::panic::Location;
use std::sync::Arc;

use triga_core::{Device, Error, Kernel, LaunchMetadata, Result, Scope, ensure, error};

use super::device_state::with_device_state;
use super::launch::{Launch, Work, allocate};
use crate::ir::{CheckBatch, DeferredErrors, SLOT_COUNT, Shape, SlotSet, Storage, TraceBufferKind};
use crate::schedule::TopologicalOrder;

/// The contents of a slot: 1 for an unsigned index or 2 for a signed one, its two halves, and the axis.
type Record = [u32; 4];

/// The gathers that have run since the log was last read.
#[derive(Default)]
pub struct IndexLog {
    records: Option<Storage>,
    gathers: Vec<Gather>,
    batch: Arc<CheckBatch>,
    /// The latest result of [`validity_flag`](Self::validity_flag), which a loop requests repeatedly.
    cached_flag: Option<(SlotSet, Storage)>,
}

/// The source location and source shape of a gather, for error messages.
#[derive(Clone, PartialEq)]
pub struct Gather {
    line: &'static Location<'static>,
    source: Shape,
}

impl Gather {
    /// Describes the node with `index` in `order`.
    pub fn new(order: &TopologicalOrder<'_>, index: usize) -> Self {
        let source = order.operands(index).next().expect("a gather has a source");
        Self { line: order.nodes[index].node.source_location, source: order.nodes[source].node.clone_shape() }
    }
}

impl IndexLog {
    /// Reserves `count` slots, and returns the log's storage, or `None` if the log must be [read](read_log) first.
    pub fn reserve(&mut self, device: &Device, count: usize) -> Result<Option<Storage>> {
        ensure!(
            count <= SLOT_COUNT,
            Limit,
            "an expression has {count} gathers, over the limit of {SLOT_COUNT}; `eval` a part of it"
        );
        self.discard_if_poisoned();
        if self.gathers.len() + count > SLOT_COUNT {
            return Ok(None);
        }
        if let Some(records) = &self.records {
            return Ok(Some(records.clone()));
        }
        let mut memory = device.allocate(size_of::<[Record; SLOT_COUNT + 1]>() as u64)?;
        device.queue().fill_words(&mut memory, 0)?;
        Ok(Some(self.records.insert(Storage::new(memory, TraceBufferKind::IndexLog)).clone()))
    }

    /// Assigns a reserved slot to `gather`.
    pub fn add_gather(&mut self, gather: Gather) -> (u32, DeferredErrors) {
        let slot = self.gathers.len();
        self.gathers.push(gather);
        (slot as u32, DeferredErrors::from_check(&self.batch, slot))
    }

    /// The errors of a result that depends on `a` and `b`. Borrowing the log prevents a concurrent read.
    pub fn join(&self, a: &DeferredErrors, b: &DeferredErrors) -> DeferredErrors {
        a.union(b)
    }

    /// A bool on the device that is true if the checks in all of `slots`, which is not empty, have passed.
    /// `kernel` is that of `validity.wgsl`.
    pub fn validity_flag(
        &mut self,
        device: &Device,
        kernel: &Kernel,
        slots: &SlotSet,
        line: &'static Location<'static>,
    ) -> Result<Storage> {
        if let Some((cached_slots, flag)) = &self.cached_flag
            && cached_slots == slots
        {
            return Ok(flag.clone());
        }
        let (records, flag) = (self.records.as_ref().expect("a pending check has a log"), allocate(device, 4)?);
        let origin = || LaunchMetadata { bytes: 4, lines: vec![line], scope: Scope::current() };
        let chunks = (0..).step_by(128).zip(slots.0.as_chunks::<4>().0).filter(|(_, bits)| **bits != [0; 4]);
        for (launch_index, (first, &[a, b, c, d])) in chunks.enumerate() {
            let immediates = [a, b, c, d, first, u32::from(launch_index > 0)];
            let launch = Launch {
                work: Work::Kernel { kernel, immediates: bytemuck::cast_slice(&immediates), workgroups: [1; 3] },
                buffers: &[records, &flag],
                origin: &origin,
                variables: &Vec::new,
            };
            // SAFETY: every slot is in the log, and the flag is new.
            unsafe { launch.submit(device) }?;
        }
        self.cached_flag = Some((*slots, flag.clone()));
        Ok(flag)
    }

    /// If failed work has poisoned the log, records that error for its gathers and resets the log.
    fn discard_if_poisoned(&mut self) {
        let Some(error) = self.records.as_ref().and_then(|records| records.memory().failure()) else { return };
        let Self { gathers, batch, .. } = std::mem::take(self);
        batch.record((0..gathers.len()).map(|slot| (slot, error.clone())));
        batch.complete();
    }

    /// Records the outcome of the first `records.len()` gathers, and frees the slots if no others remain.
    fn record_outcome(&mut self, records: &[Record]) {
        let errors = decode_records(records, &self.gathers);
        let has_errors = !errors.is_empty();
        self.batch.record(errors);
        if records.len() == self.gathers.len() {
            let Self { records, batch, .. } = std::mem::take(self);
            batch.complete();
            self.records = records.filter(|_| !has_errors);
        }
    }
}

/// Waits for the gathers that have been launched, and records their outcome.
pub fn read_log(device: &Device) -> Result<()> {
    let snapshot = with_device_state(device, |state| {
        let log = &state.index_log;
        Some((log.records.clone()?, log.gathers.len(), log.batch.clone()))
    });
    let Some((storage, gather_count, batch)) = snapshot else { return Ok(()) };
    let records = device.queue().read_vec(storage.memory(), 0, gather_count)?;
    with_device_state(device, |state| {
        // Otherwise another thread has completed the batch.
        if Arc::ptr_eq(&batch, &state.index_log.batch) {
            state.index_log.record_outcome(&records);
        }
    });
    Ok(())
}

/// Waits for the pending checks of `errors`, and reports the outcome.
#[inline]
pub fn resolve(device: &Device, errors: &DeferredErrors) -> Result<()> {
    if errors.is_pending() {
        read_log(device)?;
    }
    errors.report()
}

/// As [`resolve`], without blocking.
pub fn resolve_async(device: &Device, errors: &DeferredErrors) -> Result<impl Future<Output = Result<()>> + use<>> {
    let download = with_device_state(device, |state| {
        let log = &state.index_log;
        let records = log.records.as_ref().filter(|_| errors.is_pending())?;
        let download = device.queue().read_async(records.memory(), 0, log.gathers.len());
        Some(download.map(|download| (download, log.gathers.clone(), log.batch.clone())))
    });
    let (download, errors) = (download.transpose()?, errors.clone());
    Ok(async move {
        if let Some((records, gathers, batch)) = download {
            batch.record(decode_records(&records.await?, &gathers));
        }
        errors.report()
    })
}

/// The error in each slot that has been filled.
fn decode_records(records: &[Record], gathers: &[Gather]) -> Vec<(usize, Error)> {
    let filled = records.iter().zip(gathers).enumerate().filter(|(_, (record, _))| record[0] != 0);
    filled
        .map(|(slot, (&[kind, low, high, axis], Gather { line, source }))| {
            let bits = u64::from(high) << 32 | u64::from(low);
            let index = if kind == 2 { i128::from(bits as i64) } else { i128::from(bits) };
            let extent = source[axis as usize];
            let range = format!("indices go from -{extent} to {}", extent - 1);
            (slot, error!(Index, "index {index} is out of range for an axis of length {extent}, at {line}; {range}"))
        })
        .collect()
}
