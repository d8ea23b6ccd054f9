//! How a translated kernel receives its arguments.

use triga_core::backend::Region;

/// The parameters of a translated kernel: a pointer for each of the shader's bindings, then one block by value.
///
/// In CUDA C a pointer is to the first byte of its region. In OpenCL C it is the whole buffer, and the region's offset
/// is passed in the block. Either way the region starts at a multiple of 16 bytes.
///
/// The block holds the immediates, and whichever lengths, offsets and grid coordinates the kernel reads. It is at most
/// 48 bytes, and 16 a binding, longer than the immediates.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Abi {
    immediate_size: usize,
    /// Sorted, so that the 8-byte fields come first.
    fields: Vec<Field>,
}

/// A value in the block, after the immediates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Field {
    /// The byte offset of a binding in its buffer.
    Offset { binding: usize },
    /// The elements in the runtime-sized array that lies `start` bytes into a binding.
    Length { binding: usize, start: u32, stride: u32 },
    /// The id of this launch's first workgroup, which is not 0 in the later parts of a split grid.
    FirstWorkgroup { axis: usize },
    /// The extent of the whole grid.
    Workgroups { axis: usize },
}

impl Field {
    pub fn name(self) -> String {
        match self {
            Self::Offset { binding } => format!("offset{binding}"),
            Self::Length { binding, .. } => format!("length{binding}"),
            Self::FirstWorkgroup { axis } => format!("first_workgroup{axis}"),
            Self::Workgroups { axis } => format!("workgroups{axis}"),
        }
    }

    fn size(self) -> usize {
        match self {
            Self::Offset { .. } | Self::Length { .. } => 8,
            Self::FirstWorkgroup { .. } | Self::Workgroups { .. } => 4,
        }
    }
}

impl Abi {
    pub(crate) fn new(immediate_size: u32) -> Self {
        Self { immediate_size: immediate_size as usize, fields: Vec::new() }
    }

    /// Adds `field` to the block if it is absent, and returns the C expression that reads it.
    pub(crate) fn read_field(&mut self, field: Field) -> String {
        if let Err(position) = self.fields.binary_search(&field) {
            self.fields.insert(position, field);
        }
        format!("block.{}", field.name())
    }

    /// Formats the block's C type. `immediates` is the C type of the immediates, if there are any.
    pub(crate) fn format_declaration(&self, immediates: Option<&str>) -> String {
        let immediates = immediates.map(|ty| format!("    {ty} immediates;\n"));
        let fields = self.fields.iter().map(|field| format!("    u{} {};\n", 8 * field.size(), field.name()));
        let members: String = immediates.into_iter().chain(fields).collect();
        format!("typedef struct __attribute__((aligned(16))) {{\n{members}}} Block;\n")
    }

    /// The block's size in bytes, a multiple of 16. If it is 0 the kernel has no such parameter.
    pub fn block_size(&self) -> usize {
        let get_field_end = |end: usize, field: &Field| end.next_multiple_of(field.size()) + field.size();
        self.fields.iter().fold(self.immediate_size, get_field_end).next_multiple_of(16)
    }

    /// Replaces the contents of `block` with the block for one launch: the part of a grid of `workgroups` that starts
    /// at the workgroup `first`.
    ///
    /// Does not allocate if `block` has enough capacity, so reuse one across launches.
    pub fn pack(
        &self,
        bindings: &[Region<'_>],
        immediates: &[u8],
        workgroups: [u32; 3],
        first: [u32; 3],
        block: &mut Vec<u8>,
    ) {
        block.clear();
        block.extend_from_slice(immediates);
        for &field in &self.fields {
            block.resize(block.len().next_multiple_of(field.size()), 0);
            match field {
                Field::Offset { binding } => block.extend(bindings[binding].offset.to_le_bytes()),
                Field::Length { binding, start, stride } => {
                    let length = bindings[binding].size.saturating_sub(start.into()) / u64::from(stride);
                    block.extend(length.to_le_bytes());
                }
                Field::FirstWorkgroup { axis } => block.extend(first[axis].to_le_bytes()),
                Field::Workgroups { axis } => block.extend(workgroups[axis].to_le_bytes()),
            }
        }
        block.resize(block.len().next_multiple_of(16), 0);
    }
}
