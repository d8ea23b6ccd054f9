//! Radix sort, from the lowest digit up.

use smallvec::SmallVec;
use triga_core::{Capabilities, Result};

use super::keys::Keys;
use super::task::{SortBuffers, SortTask};
use crate::ir::{StepBuffer, StepBuilder};
use crate::primitives::template::KernelTemplate;
use crate::schedule::TuningProfile;

/// A tile status in `look_back.wgsl` holds counts up to this, with a tile's padding.
const MAX_LOOK_BACK_LEN: u32 = (1 << 30) - (1 << 16);

/// Which unit sorts a tile, and how it obtains the output offsets of its keys.
#[derive(Clone, Copy, PartialEq)]
enum Method {
    /// An invocation, from a scan of all tiles' counts.
    Serial,
    /// A workgroup, from a scan of all tiles' counts.
    Scanned,
    /// A workgroup, by decoupled look-back over the preceding tiles.
    LookBack,
}

/// How rows are split into tiles.
struct Tiling {
    method: Method,
    digit_bits: u32,
    threads: u32,
    /// The keys of each invocation, where a tile is a workgroup.
    items: u32,
    tile_len: u32,
}

impl Tiling {
    fn new_serial(total: u32) -> Self {
        // Enough tiles to fill the vector units, of a length that does not put them all in one cache set.
        let tile_len = (total / 512).clamp(256, 8192).next_multiple_of(32) + 16;
        Self { method: Method::Serial, digit_bits: 8, threads: 64, items: 0, tile_len }
    }

    /// The largest tile that fits in a GPU's workgroup.
    fn new_parallel(capabilities: &Capabilities, keys: Keys, len: u32) -> Option<Self> {
        let fits = |&(digit_bits, items): &(u32, u32)| {
            let threads = 1 << digit_bits;
            let bytes_per_thread = items * keys.bytes() + 4 * (2 * threads / 32 + 3);
            threads <= capabilities.limits.max_workgroup_size()
                && threads * bytes_per_thread <= capabilities.limits.workgroup_memory
        };
        let (digit_bits, items) = [(8, 16), (8, 12), (7, 16), (7, 8)].into_iter().find(fits)?;
        let uses_look_back = capabilities.forward_progress && len <= MAX_LOOK_BACK_LEN;
        let method = if uses_look_back { Method::LookBack } else { Method::Scanned };
        let tiling = Self { method, digit_bits, threads: 1 << digit_bits, items, tile_len: items << digit_bits };
        TuningProfile::new(capabilities).primitives.sorts_tiles_in_parallel.then_some(tiling)
    }

    fn files(&self, capabilities: &Capabilities, keys: Keys) -> SmallVec<&'static str, 8> {
        let warp_source = match capabilities.subgroup_size {
            Some(32..) => include_str!("warp_subgroup.wgsl"),
            _ => include_str!("warp_workgroup.wgsl"),
        };
        let ranking_source = include_str!("rank_digits.wgsl");
        let (tiles, scanned) = (include_str!("tiles.wgsl"), include_str!("scanned.wgsl"));
        let method_files: &[_] = match self.method {
            Method::Serial => &[include_str!("serial_tiles.wgsl"), scanned],
            Method::Scanned => &[tiles, ranking_source, warp_source, scanned, include_str!("count_tiles.wgsl")],
            Method::LookBack => &[tiles, ranking_source, warp_source, include_str!("look_back.wgsl")],
        };
        let shared = [include_str!("parameters.wgsl"), include_str!("digits.wgsl")];
        keys.files().iter().chain(&shared).chain(method_files).copied().collect()
    }
}

/// A table has a word for each tile and digit, and the look-back state has those for each row and pass too. A pass's
/// counts are those of its keys, so their destinations are a permutation of each row.
pub fn sort(steps: &mut dyn StepBuilder, task: &SortTask, mut source: SortBuffers) -> Result<SortBuffers> {
    let (device, SortTask { keys, rows, len, .. }) = (steps.device().clone(), task);
    let (capabilities, keys, rows, len) = (device.capabilities(), *keys, *rows, *len);
    let tiling = Tiling::new_parallel(capabilities, keys, len).unwrap_or_else(|| Tiling::new_serial(rows * len));
    let Tiling { method, digit_bits, threads, items, tile_len } = tiling;
    let (files, [key_bits, is_float]) = (tiling.files(capabilities, keys), keys.constants());
    let constants = [key_bits, is_float, ("DIGIT_BITS", digit_bits), ("ITEMS", items), ("METHOD", method as u32)];

    let (tiles, pass_count) = (len.div_ceil(tile_len), keys.significant_bits.div_ceil(digit_bits));
    let tiles_per_workgroup = (rows * tiles).div_ceil(8 * capabilities.compute_units);
    let workgroups = (rows * tiles).div_ceil(if method == Method::Serial { threads } else { 1 });
    let table_bytes = |tables: u32| u64::from(tables) * (4 << digit_bits);
    let counters = (method == Method::Serial).then(|| steps.allocate(table_bytes(rows * tiles))).transpose()?;
    let launch = |steps: &mut dyn StepBuilder, function, bindings: [&StepBuffer; 4], table: &StepBuffer, pass, grid| {
        let buffers: SmallVec<_, 6> = bindings.into_iter().chain([table]).chain(&counters).collect();
        let immediates = keys.immediates(&[rows, len, tiles, tile_len, pass, pass_count, tiles_per_workgroup]);
        KernelTemplate { function, threads, constants: &constants, files: &files }.launch(
            steps,
            &buffers,
            &immediates,
            grid,
        )
    };

    let state_bytes = table_bytes(1 + rows * (pass_count + tiles));
    let look_back_state = (method == Method::LookBack).then(|| steps.allocate_zeros(state_bytes)).transpose()?;
    if let Some(state) = &look_back_state {
        launch(
            steps,
            "count_all_digits",
            task.bindings(&source, None),
            state,
            0,
            rows * tiles.div_ceil(tiles_per_workgroup),
        )?;
    }
    for pass in 0..pass_count {
        let offsets = match &look_back_state {
            Some(state) => state.clone(),
            None => {
                let counts = steps.allocate(table_bytes(rows * tiles))?;
                launch(steps, "count_digits", task.bindings(&source, None), &counts, pass, workgroups)?;
                steps.cumulative_sum(&counts, ((rows * tiles) as usize) << digit_bits)?
            }
        };
        let target = task.allocate(steps)?;
        let function = if task.with_indices { "argsort_by_digit" } else { "sort_by_digit" };
        launch(steps, function, task.bindings(&source, Some(&target)), &offsets, pass, workgroups)?;
        source = target;
    }
    Ok(source)
}
