//! Records dispatches.

use std::iter::repeat_n;

use smallvec::SmallVec;
use triga_core::Result;
use triga_core::backend::{GridPart, split_grid};
use wgpu::BufferUsages;

use super::Queue;
use crate::buffer::{Buffer, Slice};
use crate::kernel::Kernel;
use crate::loop_monitor::LoopMonitor;
use crate::lower::{Access, HiddenParameter, Slot};

/// One slice for each of a kernel's slots.
pub type Slices<'a> = SmallVec<Slice<'a>, 8>;

/// The estimated cost of one invocation, in bytes moved, for
/// [`Batch::bytes`](super::get_or_create_batch::Batch::bytes).
const INVOCATION_BYTES: u64 = 16;

impl Queue {
    pub fn launch(&mut self, kernel: &Kernel, slices: Slices<'_>, immediates: &[u8], grid: [u32; 3]) -> Result<()> {
        let mut parameters: SmallVec<u32, 64> = repeat_n(0, kernel.parameters.size as usize / 4).collect();
        bytemuck::cast_slice_mut(&mut parameters)[..immediates.len()].copy_from_slice(immediates);
        let word_index = |word: HiddenParameter| (kernel.parameters.hidden_offset / 4 + word.0) as usize;
        parameters[word_index(HiddenParameter::GRID)..][..3].copy_from_slice(&grid);
        let lengths = kernel
            .slots
            .iter()
            .zip(&slices)
            .filter_map(|(slot, slice)| Some(slot.runtime_array?.get_element_count(slice.size)));
        parameters[word_index(HiddenParameter::LENGTHS)..]
            .iter_mut()
            .zip(lengths)
            .for_each(|(word, length)| *word = length);

        let temporaries = self.copy_to_temporaries(kernel, &slices)?;
        let mut bound: Slices<'_> = slices.iter().copied().collect();
        for (index, temporary) in &temporaries {
            bound[*index] = Slice { buffer: temporary, offset: 0, size: temporary.size };
        }
        for (slice, slot) in bound.iter_mut().zip(&kernel.slots) {
            slice.size = get_binding_size(slot, *slice);
        }
        let group = self.context.get_bind_group(&kernel.layout, &bound)?;

        let max_count = self.context.max_workgroups;
        let (row_length, dispatched) = reshape_grid(grid, max_count);
        parameters[word_index(HiddenParameter::ROW)] = row_length;
        for GridPart { first, count } in split_grid(dispatched, [max_count; 3]) {
            parameters[word_index(HiddenParameter::FIRST)..][..3].copy_from_slice(&first);
            self.record_dispatch(kernel, &group, bytemuck::cast_slice(&parameters), count)?;
        }

        let batch = self.get_or_create_batch();
        let estimated_bytes =
            grid.iter().fold(u64::from(kernel.invocation_count) * INVOCATION_BYTES, |n, &g| n.saturating_mul(g.into()));
        batch.bytes =
            batch.bytes.saturating_add(estimated_bytes.max(slices.iter().map(|slice| slice.size).sum()).min(1 << 40));
        for (index, temporary) in temporaries.iter().filter(|(index, _)| kernel.slots[*index].access == Access::Write) {
            let Slice { buffer, offset, size } = slices[*index];
            batch.copy((&temporary.raw, 0), (&buffer.raw, offset), size.next_multiple_of(4));
        }
        Ok(())
    }

    /// Copies the slices that wgpu cannot bind directly to temporary buffers, and returns those with their slot
    /// indices.
    fn copy_to_temporaries(&mut self, kernel: &Kernel, slices: &[Slice<'_>]) -> Result<Vec<(usize, Buffer)>> {
        let may_alias = slices.iter().any(|slice| slice.buffer.is_borrowed);
        let mut temporaries = Vec::new();
        for (index, (slot, &Slice { buffer, offset, size })) in kernel.slots.iter().zip(slices).enumerate() {
            let writes_same_buffer =
                |(slot, slice): (&Slot, &Slice<'_>)| slot.access == Access::Write && slice.buffer.raw == buffer.raw;
            let is_too_short = buffer.size - offset < slot.min_size;
            let lacks_usage = slot.access == Access::Uniform && !buffer.usage.contains(BufferUsages::UNIFORM);
            // wgpu tracks whole buffers, and one cannot be both read-only and writable in a dispatch.
            let is_also_written =
                may_alias && slot.access != Access::Write && kernel.slots.iter().zip(slices).any(writes_same_buffer);
            if is_too_short || lacks_usage || is_also_written {
                let temporary = Buffer::allocate(&self.context, size.max(slot.min_size).next_multiple_of(16))?;
                self.get_or_create_batch().copy((&buffer.raw, offset), (&temporary.raw, 0), size.next_multiple_of(4));
                temporaries.push((index, temporary));
            }
        }
        Ok(temporaries)
    }

    fn record_dispatch(
        &mut self,
        kernel: &Kernel,
        group: &wgpu::BindGroup,
        parameters: &[u8],
        count: [u32; 3],
    ) -> Result<()> {
        let mut parameter_group = None;
        if let Some(layout) = &kernel.parameter_layout {
            let window = Slice { buffer: &self.upload_buffer, offset: 0, size: parameters.len() as u64 };
            let group = self.context.get_bind_group(layout, &[window])?;
            let alignment = self.context.capabilities.limits.binding_alignment as usize;
            let (offset, bytes) = self.reserve_inline_upload(parameters.len(), alignment)?;
            bytes.copy_from_slice(parameters);
            parameter_group = Some((group, offset as u32));
        }
        if let Some((index, name)) = &kernel.loop_monitor_binding {
            let monitor = match &mut self.loop_monitor {
                Some(monitor) => monitor,
                absent => absent.insert(LoopMonitor::new(&self.context)?),
            };
            let texel = monitor.watch_kernel(name);
            self.get_or_create_batch().get_or_begin_pass().set_bind_group(*index, &texel, &[]);
        }
        let pass = self.get_or_create_batch().get_or_begin_pass();
        pass.set_pipeline(&kernel.pipeline);
        pass.set_bind_group(0, group, &[]);
        match parameter_group {
            Some((group, offset)) => pass.set_bind_group(1, &group, &[offset]),
            None => pass.set_immediates(0, parameters),
        }
        pass.dispatch_workgroups(count[0], count[1], count[2]);
        Ok(())
    }
}

/// The number of bytes to bind for a slice. The logical length is passed in the parameters, so owned buffers are bound
/// to their end, and one bind group serves every length.
fn get_binding_size(slot: &Slot, Slice { buffer, offset, size }: Slice<'_>) -> u64 {
    let remaining_size = (buffer.size - offset) / 4 * 4;
    match (slot.runtime_array, buffer.is_borrowed) {
        (None, _) => slot.min_size,
        (Some(_), false) => remaining_size,
        (Some(_), true) => size.next_multiple_of(16).max(slot.min_size).min(remaining_size),
    }
}

/// Reshapes a long one-dimensional `grid` into rows, so that it remains one dispatch with no internal barrier. Returns
/// the row length, or 0 if `grid` is unchanged, and the grid to dispatch.
fn reshape_grid(grid: [u32; 3], max_count: u32) -> (u32, [u32; 3]) {
    let row_count = grid[0].div_ceil(max_count).max(1);
    let row_length = grid[0].div_ceil(row_count);
    match grid {
        [_, 1, 1] if row_count > 1 && row_length.checked_mul(row_count).is_some() => {
            (row_length, [row_length, row_count, 1])
        }
        _ => (0, grid),
    }
}
