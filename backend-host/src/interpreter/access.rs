//! Loads, stores and atomics.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64, fence};

use super::Interpreter;
use super::address::{Addresses, MemoryRegion, get_index_bound};
use super::registers::RegisterRepr;
use super::transfer::{self, AccessPattern, Sharing, StridedRows, Word};
use crate::ops::{Lane, Opcode, Type, read_lane, write_lane};
use crate::program::{Access, Atomic, CHUNK, Space, Table, Update, Width};

/// Runs `$body` with `$W` as the word of `$size` bytes.
macro_rules! with_word {
    ($size:expr, $W:ident => $body:expr) => {
        with_word!($size, $W => $body; 1 => u8, 2 => u16, 4 => u32, _ => u64)
    };
    ($size:expr, $W:ident => $body:expr; $($bytes:pat => $word:ty),*) => {
        match $size {
            $($bytes => {
                type $W = $word;
                $body
            })*
        }
    };
}

impl Interpreter<'_> {
    #[inline(always)]
    pub(super) fn resolve_addresses(&self, access: &Access) -> (Addresses, Sharing) {
        let (region, workgroup_lanes) = match access.space {
            Space::Binding(binding) => (self.launch.bindings[binding as usize], None),
            Space::Immediates => {
                let immediates = self.launch.immediates;
                let first = immediates.as_ptr().cast_mut().cast();
                (MemoryRegion { first, size: size_of_val(immediates), sharing: Sharing::Constant }, None)
            }
            Space::Workgroup => {
                let size = self.kernel.program.workgroup_memory;
                let region = MemoryRegion { first: self.workgroup_memory, size, sharing: Sharing::Private };
                (region, (self.batch.workgroups > 1).then_some(self.kernel.invocations))
            }
            Space::Table(_) => unreachable!("a table is not in memory"),
        };
        let sharing = if access.atomic && region.sharing == Sharing::Shared { Sharing::Atomic } else { region.sharing };
        (Addresses::new(access, self.registers, region, workgroup_lanes), sharing)
    }

    #[inline(never)]
    pub(super) fn load(&mut self, access: &Access) {
        if let Space::Table(table) = access.space {
            return self.load_from_table(access, &self.kernel.program.tables[table as usize]);
        }
        let ((addresses, sharing), size) = (self.resolve_addresses(access), usize::from(access.size));
        let lanes = self.registers.rows.lanes();
        if let Some(address) = addresses.get_uniform_address() {
            for (component, &out) in access.values.iter().enumerate() {
                // SAFETY: an address that is not null has the whole vector, and a launch checks alignment.
                let load = || unsafe { with_word!(size, W => W::load(address.add(component * size)).encode()) };
                self.registers.set(out, RegisterRepr::Uniform(if address.is_null() { 0 } else { load() }));
            }
        } else {
            // A block load is cheap enough to include inactive lanes, if that merges many access patterns into one.
            let block = addresses
                .as_strided_rows(0..lanes)
                .filter(|strided_rows| strided_rows.step == 0 || strided_rows.step == size as isize);
            match (block, &access.values[..], sharing, size) {
                (Some(StridedRows { first, step: 1.., rows: 1, .. }), &[out], Sharing::Constant, 4..)
                    if lanes.is_multiple_of(CHUNK) =>
                {
                    self.registers.set(out, RegisterRepr::Varying(first));
                }
                _ => {
                    let mut outs = [std::ptr::null_mut(); 4];
                    outs.iter_mut()
                        .zip(&access.values)
                        .for_each(|(lanes, &out)| *lanes = self.registers.overwrite_lanes(out));
                    let outs = &outs[..access.values.len()];
                    // SAFETY: access patterns are in range and in the batch, and a launch checks alignment.
                    let load = &mut |pattern: &AccessPattern<'_>| unsafe {
                        with_word!(size, W => transfer::load::<W>(pattern, outs, sharing));
                    };
                    match block.filter(|_| self.active.chunk_count() * 4 * CHUNK >= lanes) {
                        Some(strided_rows) => load(&AccessPattern::Strided(strided_rows)),
                        None => addresses.visit(&self.active, load),
                    }
                }
            }
        }
        if sharing == Sharing::Atomic {
            fence(SeqCst);
        }
    }

    #[inline(never)]
    pub(super) fn store(&mut self, access: &Access) {
        if let Space::Table(table) = access.space {
            return self.store_in_table(access, &self.kernel.program.tables[table as usize]);
        }
        let mut values = [std::ptr::null(); 4];
        for (component, &value) in access.values.iter().enumerate() {
            values[component] =
                self.registers.materialize_dense(value, Width::from_size(access.size), component, &self.active);
        }
        let ((addresses, sharing), values) = (self.resolve_addresses(access), &values[..access.values.len()]);
        if sharing == Sharing::Atomic {
            fence(SeqCst);
        }
        // SAFETY: access patterns are in range and in the batch, and a launch checks alignment.
        addresses.visit(&self.active, &mut |pattern| unsafe {
            with_word!(access.size, W => transfer::store::<W>(pattern, values, sharing));
        });
    }

    #[inline(never)]
    pub(super) fn execute_atomic(&mut self, &Atomic { ref access, update, old }: &Atomic) {
        let width = Width::from_size(access.size);
        let values = self.registers.materialize_dense(access.values[0], width, 0, &self.active);
        let expected = match update {
            Update::ExchangeIfEqual(expected) => self.registers.materialize_dense(expected, width, 1, &self.active),
            _ => values,
        };
        let ((addresses, sharing), old_values) = (self.resolve_addresses(access), self.registers.overwrite_lanes(old));
        let is_u32_add = matches!(update, Update::Combine(op) if (op.code, op.ty) == (Opcode::Add, Type::U32));
        // SAFETY: the lanes are in the batch, their addresses are in range, and a launch checks alignment.
        addresses.visit(&self.active, &mut |pattern| unsafe {
            // Fast path for the commonest atomics: histograms in workgroup memory.
            if is_u32_add && sharing == Sharing::Private {
                let (values, old_values) = (values.cast::<u32>(), old_values.cast::<u32>());
                return pattern.for_each(move |lane, address| {
                    let add = |counter: *mut u32| counter.replace((*counter).wrapping_add(*values.add(lane)));
                    *old_values.add(lane) = address.map_or(0, |address| add(address.cast()));
                });
            }
            pattern.for_each(|lane, address| {
                let (value, expected) = (read_lane(values, lane, width), read_lane(expected, lane, width));
                let next = |old| match update {
                    Update::Combine(op) => Some((op.scalar)(old, value, 0)),
                    Update::Exchange => Some(value),
                    Update::ExchangeIfEqual(_) => (old == expected).then_some(value),
                };
                write_lane(
                    old_values,
                    lane,
                    width,
                    address.map_or(0, |address| update_atomically(address, width, sharing, next)),
                );
            });
        });
    }

    /// The offset that `lane` accesses, or `None` if a subscript is out of range.
    #[inline]
    pub(super) fn get_lane_offset(&self, access: &Access, lane: usize) -> Option<usize> {
        access.indices.iter().try_fold(access.offset as usize, |offset, index| {
            let value = self.registers.get(index.value, lane, index.width);
            (value < get_index_bound(index, self.registers)).then(|| offset + value as usize * index.stride as usize)
        })
    }

    pub(super) fn has_uniform_subscripts(&self, access: &Access) -> bool {
        access.indices.iter().all(|index| matches!(self.registers.get_repr(index.value), RegisterRepr::Uniform(_)))
    }

    fn load_from_table(&mut self, access: &Access, table: &Table) {
        let (width, uniform) = (Width::from_size(access.size), self.has_uniform_subscripts(access));
        for (component, &out) in access.values.iter().enumerate() {
            let candidates = &table.registers[component..];
            if uniform {
                match self.get_lane_offset(access, 0) {
                    Some(offset) => self.registers.copy(out, candidates[offset], width, &self.active),
                    None => self.registers.set(out, RegisterRepr::Uniform(0)),
                }
                continue;
            }
            let lanes = self.registers.overwrite_lanes(out);
            for lane in self.active.lanes() {
                let bits = self
                    .get_lane_offset(access, lane)
                    .map_or(0, |offset| self.registers.get(candidates[offset], lane, width));
                // SAFETY: an active lane is in the batch.
                unsafe { write_lane(lanes, lane, width, bits) };
            }
        }
    }

    fn store_in_table(&mut self, access: &Access, table: &Table) {
        let (width, uniform) = (Width::from_size(access.size), self.has_uniform_subscripts(access));
        for (component, &value) in access.values.iter().enumerate() {
            let candidates = &table.registers[component..];
            if uniform {
                if let Some(offset) = self.get_lane_offset(access, 0) {
                    self.assign(candidates[offset], value, width, table.until, false);
                }
                continue;
            }
            for lane in self.active.lanes() {
                if let Some(offset) = self.get_lane_offset(access, lane) {
                    let bits = self.registers.get(value, lane, width);
                    // SAFETY: an active lane is in the batch.
                    unsafe { write_lane(self.registers.modify_lanes(candidates[offset], width), lane, width, bits) };
                }
            }
        }
    }
}

/// Atomically replaces the scalar at `address` with the result of `next`, unless that is `None`. Returns the old value.
///
/// # Safety
///
/// The address is valid and aligned.
#[inline(never)]
unsafe fn update_atomically(
    address: *mut u8,
    width: Width,
    sharing: Sharing,
    next: impl Fn(u64) -> Option<u64>,
) -> u64 {
    // SAFETY: guaranteed by the caller.
    unsafe {
        match (sharing, width) {
            (Sharing::Private, _) => {
                let old = read_lane(address, 0, width);
                write_lane(address, 0, width, next(old).unwrap_or(old));
                old
            }
            (_, Width::Single) => {
                let next = |old: u32| Some(next(old.into())? as u32);
                AtomicU32::from_ptr(address.cast()).try_update(SeqCst, SeqCst, next).unwrap_or_else(|old| old).into()
            }
            (_, Width::Double) => {
                AtomicU64::from_ptr(address.cast()).try_update(SeqCst, SeqCst, next).unwrap_or_else(|old| old)
            }
        }
    }
}
