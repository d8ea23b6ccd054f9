//! The register file.
//!
//! A register holds its value in the most compact representation known. Inactive lanes hold stale values, which
//! operations may compute on, since no operation can fail.

use std::ops::Range;

use triga_core::Result;
use triga_core::host_memory::try_collect;

use super::affine::{Affine, Rows};
use super::mask::{Mask, WORDS, pack_bools};
use crate::ops::{Op, Opcode, Operand, Type, read_lane, run_vectorized};
use crate::program::{CHUNK, Program, Reg, Width};

/// How a register holds its value.
#[derive(Clone, Copy)]
pub enum RegisterRepr {
    /// The bits of every lane.
    Uniform(u64),
    Affine(Affine),
    /// Every chunk of the batch, in the register's own storage or in a binding that nothing writes.
    Varying(*const u8),
}

impl From<Affine> for RegisterRepr {
    #[inline(always)]
    fn from(affine: Affine) -> Self {
        affine.as_constant().map_or(Self::Affine(affine), |value| Self::Uniform(value.into()))
    }
}

/// The variants of [`RegisterRepr`], numbered so that the bitwise OR of several gives the most general.
const UNIFORM: u8 = 0;
const AFFINE: u8 = 1;
const VARYING: u8 = 3;

/// A register. The fields of its representation are stored separately, since moving a whole enum causes a
/// store-forwarding stall.
struct Slot {
    kind: u8,
    /// A uniform value, or the base of an affine one.
    bits: u64,
    step: u32,
    row_step: u32,
    /// The lanes, or null until they are materialized: one chunk for a uniform value, all chunks for an affine one.
    lanes: *const u8,
    /// Storage for every lane at 64 bits; for an invariant, for one chunk.
    storage: *mut u8,
}

impl Slot {
    #[inline(always)]
    fn affine(&self) -> Affine {
        Affine { base: self.bits as u32, step: self.step, row_step: self.row_step }
    }

    #[inline(never)]
    fn materialize(&mut self, width: Width, rows: Rows) {
        self.lanes = self.storage;
        // SAFETY: every register has storage for a chunk, and one that is not uniform for every lane of the batch.
        unsafe {
            if self.kind == UNIFORM {
                fill_chunks(self.storage, 0..1, width, self.bits);
            } else {
                fill_affine(std::slice::from_raw_parts_mut(self.storage.cast(), rows.lanes()), self.affine(), rows);
            }
        }
    }
}

/// A cache line.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct CacheLine([u8; 64]);

/// Growable memory, aligned to a cache line.
#[derive(Default)]
pub struct Arena(Vec<CacheLine>);

impl Arena {
    /// Returns at least `bytes` initialised bytes, valid until the next call.
    pub fn reserve(&mut self, bytes: usize) -> Result<*mut u8> {
        let line_count = bytes.div_ceil(size_of::<CacheLine>());
        if self.0.len() < line_count {
            self.0 = try_collect(std::iter::repeat_n(CacheLine([0; 64]), line_count))?;
        }
        Ok(self.0.as_mut_ptr().cast())
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

/// The number of extra registers in which a store materializes uniform values.
const SCRATCH_REGISTER_COUNT: usize = 4;

#[derive(Default)]
pub struct Registers {
    slots: Vec<Slot>,
    pub arena: Arena,
    /// The shape of the current batch.
    pub rows: Rows,
}

impl Registers {
    /// The bytes from one register to the next. The gap spreads 32-bit registers over all the sets of a cache.
    fn get_pitch(lanes: usize) -> usize {
        lanes.next_multiple_of(CHUNK) * 12 + size_of::<CacheLine>()
    }

    /// The bytes that a program's registers take.
    pub fn get_required_bytes(program: &Program, lanes: usize) -> usize {
        program.invariant_count * CHUNK * 8
            + (program.register_count - program.invariant_count + SCRATCH_REGISTER_COUNT) * Self::get_pitch(lanes)
    }

    /// Allocates the registers of a program that runs at most `lanes` lanes at once.
    pub fn prepare(&mut self, program: &Program, lanes: usize) -> Result<()> {
        let mut next = self.arena.reserve(Self::get_required_bytes(program, lanes))?;
        self.slots.clear();
        self.slots.extend((0..program.register_count + SCRATCH_REGISTER_COUNT).map(|reg| {
            let storage = next;
            next = next.wrapping_add(if reg < program.invariant_count { CHUNK * 8 } else { Self::get_pitch(lanes) });
            Slot { kind: UNIFORM, bits: 0, step: 0, row_step: 0, lanes: std::ptr::null(), storage }
        }));
        program.constants.iter().for_each(|&(reg, bits)| self.set(reg, RegisterRepr::Uniform(bits)));
        Ok(())
    }

    #[inline(always)]
    pub fn get_repr(&self, reg: Reg) -> RegisterRepr {
        let slot = &self.slots[reg.index()];
        match slot.kind {
            UNIFORM => RegisterRepr::Uniform(slot.bits),
            AFFINE => RegisterRepr::Affine(slot.affine()),
            _ => RegisterRepr::Varying(slot.lanes),
        }
    }

    #[inline(always)]
    pub fn set(&mut self, reg: Reg, repr: RegisterRepr) {
        let slot = &mut self.slots[reg.index()];
        let null = std::ptr::null();
        match repr {
            RegisterRepr::Uniform(bits) => {
                *slot = Slot { kind: UNIFORM, bits, step: 0, row_step: 0, lanes: null, ..*slot }
            }
            RegisterRepr::Affine(Affine { base, step, row_step }) => {
                *slot = Slot { kind: AFFINE, bits: base.into(), step, row_step, lanes: null, ..*slot };
            }
            RegisterRepr::Varying(lanes) => (slot.kind, slot.lanes) = (VARYING, lanes),
        }
    }

    /// The value in one lane of the batch.
    #[inline]
    pub fn get(&self, reg: Reg, lane: usize, width: Width) -> u64 {
        match self.get_repr(reg) {
            RegisterRepr::Uniform(bits) => bits,
            RegisterRepr::Affine(affine) => affine.evaluate_at(self.rows.locate_lane(lane)).into(),
            // SAFETY: a varying register has every lane of the batch, and is read at the width that it was written at.
            RegisterRepr::Varying(lanes) => unsafe { read_lane(lanes, lane, width) },
        }
    }

    /// Marks `reg` as varying, and returns its storage for the caller to fill.
    #[inline]
    pub fn overwrite_lanes(&mut self, reg: Reg) -> *mut u8 {
        let slot = &mut self.slots[reg.index()];
        (slot.kind, slot.lanes) = (VARYING, slot.storage);
        slot.storage
    }

    /// Materializes `reg` as varying without changing its value, and returns its storage for the caller to modify.
    #[inline]
    pub fn modify_lanes(&mut self, reg: Reg, width: Width) -> *mut u8 {
        let (repr, storage) = (self.get_repr(reg), self.slots[reg.index()].storage);
        let chunks = self.rows.lanes().div_ceil(CHUNK);
        match repr {
            RegisterRepr::Varying(lanes) if lanes == storage => {}
            // SAFETY: both have every chunk of the batch.
            RegisterRepr::Varying(lanes) => unsafe {
                storage.copy_from_nonoverlapping(lanes, chunks * CHUNK * width.bytes())
            },
            // SAFETY: a variable has storage for every chunk of the batch.
            RegisterRepr::Uniform(bits) => unsafe { fill_chunks(storage, 0..chunks, width, bits) },
            RegisterRepr::Affine(_) => _ = self.get_operand(reg, width),
        }
        self.overwrite_lanes(reg)
    }

    /// The lanes of a register, for an operation to read.
    #[inline(always)]
    pub fn get_operand(&mut self, reg: Reg, width: Width) -> Operand {
        let slot = &mut self.slots[reg.index()];
        if slot.lanes.is_null() {
            slot.materialize(width, self.rows);
        }
        Operand { first: slot.lanes, step: if slot.kind == UNIFORM { 0 } else { CHUNK * width.bytes() } }
    }

    /// Returns the active lanes of `reg` as a contiguous array, valid until the register `scratch` is next used.
    pub fn materialize_dense(&mut self, reg: Reg, width: Width, scratch: usize, active: &Mask) -> *const u8 {
        let RegisterRepr::Uniform(bits) = self.get_repr(reg) else { return self.get_operand(reg, width).first };
        let storage = self.slots[self.slots.len() - SCRATCH_REGISTER_COUNT..][scratch].storage;
        // SAFETY: a scratch register has storage for every chunk of the batch.
        active.iter_chunk_ranges().for_each(|chunks| unsafe { fill_chunks(storage, chunks, width, bits) });
        storage
    }

    #[inline(always)]
    pub fn compute(&mut self, op: &Op, out: Reg, args: &[Reg; 3], active: &Mask) {
        let (a, b, c) = (&self.slots[args[0].index()], &self.slots[args[1].index()], &self.slots[args[2].index()]);
        let kind = a.kind | b.kind | c.kind;
        if kind == UNIFORM {
            self.set(out, RegisterRepr::Uniform((op.scalar)(a.bits, b.bits, c.bits)));
        } else if a.kind == UNIFORM && op.code == Opcode::Select {
            self.copy(out, args[if a.bits != 0 { 1 } else { 2 }], op.out, active);
        } else if kind == AFFINE
            && matches!(op.ty, Type::I32 | Type::U32)
            && let Some(result) = Affine::apply(op.code, op.ty, [a.affine(), b.affine(), c.affine()], self.rows)
        {
            self.set(out, result.into());
        } else {
            self.compute_lanes(op, out, args, active);
        }
    }

    #[inline(never)]
    fn compute_lanes(&mut self, op: &Op, out: Reg, args: &[Reg; 3], active: &Mask) {
        let mut get_operand = |i: usize| self.get_operand(args[i], *op.args.get(i).unwrap_or(&op.args[0]));
        let (a, b, c) = (get_operand(0), get_operand(1), get_operand(2));
        let lanes = self.overwrite_lanes(out);
        for Range { start, end } in active.iter_chunk_ranges() {
            let operands = [a.skip(start), b.skip(start), c.skip(start)];
            // SAFETY: the chunks are in the batch, and a result with a varying argument is not invariant.
            unsafe { op.apply(lanes.add(start * CHUNK * op.out.bytes()), &operands, end - start) };
        }
    }

    /// Sets the active lanes, and leaves the others unspecified.
    #[inline]
    pub fn copy(&mut self, out: Reg, source: Reg, width: Width, active: &Mask) {
        match self.get_repr(source) {
            _ if out == source => {}
            RegisterRepr::Varying(lanes) if lanes == self.slots[source.index()].storage => {
                let (target, step) = (self.overwrite_lanes(out), CHUNK * width.bytes());
                for chunks in active.iter_chunk_ranges() {
                    let first = chunks.start * step;
                    // SAFETY: they are different registers, with storage for every chunk of the batch.
                    unsafe { target.add(first).copy_from_nonoverlapping(lanes.add(first), chunks.len() * step) };
                }
            }
            repr => self.set(out, repr),
        }
    }

    /// Moves the dead register `source` to `out` by swapping their storage.
    #[inline]
    pub fn move_register(&mut self, out: Reg, source: Reg) {
        let (repr, storage) = (self.get_repr(source), self.slots[source.index()].storage);
        self.slots[source.index()].storage = std::mem::replace(&mut self.slots[out.index()].storage, storage);
        self.set(source, RegisterRepr::Uniform(0));
        self.set(out, repr);
    }

    /// Sets the active lanes, and keeps the others.
    pub fn blend(&mut self, variable: Reg, value: Reg, width: Width, active: &Mask) {
        let [old, new] = [variable, value].map(|reg| &self.slots[reg.index()]);
        if old.kind | new.kind != VARYING && (old.bits, old.affine()) == (new.bits, new.affine()) {
            return;
        }
        let (target, source) = (self.modify_lanes(variable, width), self.get_operand(value, width));
        // SAFETY: both have every chunk of the batch, at this width.
        unsafe {
            match width {
                Width::Single => blend::<u32>(target.cast(), source, active),
                Width::Double => blend::<u64>(target.cast(), source, active),
            }
        }
    }

    /// Removes from `active` the lanes where a condition equals `when`, and returns them.
    pub fn split_lanes(&mut self, condition: Reg, when: bool, active: &mut Mask) -> Mask {
        let condition = self.get_operand(condition, Width::Single);
        let (mut words, flip) = ([0; WORDS], if when { 0 } else { u32::MAX });
        for chunk in active.chunks() {
            // SAFETY: an active chunk is in the batch.
            words[chunk] = pack_bools(unsafe { &*condition.skip(chunk).first.cast() }) ^ flip;
        }
        active.split_off(&words)
    }
}

/// # Safety
///
/// `lanes` has these chunks.
unsafe fn fill_chunks(lanes: *mut u8, chunks: Range<usize>, width: Width, bits: u64) {
    let pair = if width == Width::Single { bits << 32 | bits & u64::from(u32::MAX) } else { bits };
    let per_chunk = width.bytes() / 4;
    run_vectorized(
        #[inline(always)]
        || {
            for half in chunks.start * per_chunk..chunks.end * per_chunk {
                // SAFETY: guaranteed by the caller.
                unsafe { *lanes.cast::<[u64; CHUNK / 2]>().add(half) = [pair; CHUNK / 2] };
            }
        },
    );
}

fn fill_affine(lanes: &mut [u32], affine: Affine, rows: Rows) {
    let length = if affine.is_linear(rows) { lanes.len() } else { rows.length };
    run_vectorized(
        #[inline(always)]
        || {
            for (row, lanes) in lanes.chunks_mut(length).enumerate() {
                let mut value = affine.evaluate_at((row, 0));
                for lane in lanes {
                    *lane = value;
                    value = value.wrapping_add(affine.step);
                }
            }
        },
    );
}

/// # Safety
///
/// `target` and `source` have the active chunks, as `T`.
unsafe fn blend<T: Copy>(target: *mut [T; CHUNK], source: Operand, active: &Mask) {
    run_vectorized(
        #[inline(always)]
        || {
            for chunk in active.chunks() {
                // SAFETY: guaranteed by the caller.
                let (old, mut new) = unsafe { (*target.add(chunk), *source.skip(chunk).first.cast::<[T; CHUNK]>()) };
                let word = active.word(chunk);
                for lane in 0..CHUNK {
                    new[lane] = std::hint::select_unpredictable(word & 1 << lane != 0, new[lane], old[lane]);
                }
                // SAFETY: as above.
                unsafe { *target.add(chunk) = new };
            }
        },
    );
}
