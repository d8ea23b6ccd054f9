//! Memory that Triga and another library both use, each at any time.

use std::sync::Arc;

use triga_array::aliasing::{Strides, ViewChain};
use triga_array::{DynArray, DynForeign, DynOperand, Layout, Subscript, View};
use triga_core::{DType, Device, Result, ensure, error};

use super::{Stream, Tensor, create_tensor, exchange, export_mut, import};

/// A mutable array in memory that another library shares, with the semantics of NumPy's `from_dlpack`.
///
/// Each read and write first waits for the other library's queued work, and is complete when it returns. A read returns
/// a snapshot, so the other library's later writes affect no array and no pending expression.
///
/// ```
/// # #[cfg(feature = "host")] {
/// use triga::aliasing::{Strides, ViewChain};
/// use triga::dlpack::{SharedArray, Stream};
///
/// let device = triga::select("host")?;
/// let mut x = triga::DynArray::from_slice(&device, &[1, 2, 3])?;
/// let exporter = SharedArray::share(&mut x, &Strides::default())?;
/// // SAFETY: there is no stream, and the two arrays are never accessed concurrently.
/// let mut importer = unsafe {
///     SharedArray::import(&device, exporter.export(ViewChain::EMPTY, false, Stream::Unordered)?, Stream::Unordered)?
/// };
/// let doubled = exporter.read(ViewChain::EMPTY, &[])?.multiply(2)?;
/// importer.write(ViewChain::EMPTY, &triga::s![0], 9.into())?;
/// drop(importer);
/// assert_eq!(doubled.to_vec::<i32>()?, [2, 4, 6]);
/// assert_eq!(exporter.try_reclaim().unwrap().to_vec::<i32>()?, [9, 2, 3]);
/// # }
/// # Ok::<(), triga::Error>(())
/// ```
pub struct SharedArray {
    /// Keeps the memory valid. Each exported tensor holds a clone.
    tensor: Arc<Tensor>,
    /// The layout, whose offset is an address.
    layout: Layout,
    placeholder: DynArray,
    /// The array that owns the memory, if Triga allocated it.
    stored: Option<DynArray>,
}

impl SharedArray {
    /// Shares a tensor's memory, which is writable unless it is flagged as read-only.
    ///
    /// # Safety
    ///
    /// The tensor describes valid memory, and `producer` is valid during the call. Other threads do not write to the
    /// memory during a call of this array's methods, nor read it during one that writes.
    pub unsafe fn import(device: &Device, tensor: Tensor, producer: Stream) -> Result<Self> {
        let (description, is_read_only, tensor) = (*tensor.description(), tensor.is_read_only(), Arc::new(tensor));
        // Borrowing validates the tensor, and orders the device after the producer.
        // SAFETY: guaranteed by the caller, and the clone keeps the description's pointers valid.
        unsafe { import(device, Tensor::new(description, is_read_only, tensor.clone())?, producer) }?.release()?;
        let layout = tensor.to_layout()?;
        let placeholder = DynArray::zeros(device, layout.dtype, &layout.shape)?;
        Ok(Self { tensor, layout, placeholder, stored: None })
    }

    /// Moves the elements of `array` into memory that no other array or pending expression shares, ready to be
    /// exported.
    ///
    /// They are contiguous, with their axes in the order of `strides`. On success, `array` becomes the
    /// [placeholder](Self::get_placeholder); on failure, it keeps its elements.
    pub fn share(array: &mut DynArray, strides: &Strides) -> Result<Self> {
        let (dtype, shape) = (array.dtype(), array.shape().to_vec());
        let (geometry, placeholder) = (strides.with_shape(&shape), array.zeros_like());
        let order = geometry.find_copy_order();
        let export_packed = |packed: &mut DynArray| {
            // SAFETY: there is no stream. The array that owns the memory stays hidden while any tensor refers to it.
            unsafe { export_mut(packed, Stream::Unordered) }
        };
        let (tensor, stored) = if order.is_sorted() {
            (export_packed(array)?, array.clone())
        } else {
            let mut packed = array.permute_dims(&order)?;
            (export_packed(&mut packed)?, packed.moveaxis(Vec::from_iter(0..order.len()), &order)?)
        };
        let strides = Some(Strides::for_copy(geometry, &shape).with_shape(&shape).list_strides().into_vec());
        let layout = Layout { dtype, shape, strides, offset: tensor.to_layout()?.offset };
        *array = placeholder.clone();
        Ok(Self { tensor: Arc::new(tensor), layout, placeholder, stored: Some(stored) })
    }

    /// Lazy zeros with this array's device, element type and shape, from which to derive those of its views.
    pub fn get_placeholder(&self) -> &DynArray {
        &self.placeholder
    }

    /// The layout of the elements. The offset is an address.
    pub fn get_layout(&self) -> &Layout {
        &self.layout
    }

    /// Whether the producer of an imported tensor forbids writes.
    pub fn is_read_only(&self) -> bool {
        self.tensor.is_read_only()
    }

    /// Whether Triga allocated the memory, and every exported tensor has been deleted.
    pub fn is_exclusive(&self) -> bool {
        self.stored.is_some() && Arc::strong_count(&self.tensor) == 1
    }

    /// Converts `self` back to an ordinary array, without a copy, if it [is exclusive](Self::is_exclusive).
    pub fn try_reclaim(mut self) -> std::result::Result<DynArray, Box<Self>> {
        let is_unique = Arc::get_mut(&mut self.tensor).is_some();
        self.stored.take_if(|_| is_unique).ok_or_else(|| Box::new(self))
    }

    /// Exports the view that `chain` selects, without a copy. Its strides may be negative.
    ///
    /// # Safety
    ///
    /// `consumer` is valid during the call. Other threads follow the rule in [`import`](Self::import).
    pub unsafe fn export(&self, chain: &ViewChain, is_read_only: bool, consumer: Stream) -> Result<Tensor> {
        let layout = chain.locate(&self.placeholder, &self.layout)?.ok_or_else(|| {
            error!(Argument, "export: no strides describe this reshaped view in its base's memory; export a copy")
        })?;
        self.wait_for_other_libraries()?;
        let is_read_only = is_read_only || self.is_read_only();
        // SAFETY: the caller guarantees that the stream is valid, and a view lies inside the memory that the tensor
        // keeps alive.
        unsafe { create_tensor(self.placeholder.device(), &layout, is_read_only, consumer, self.tensor.clone()) }
    }

    /// A snapshot of `view[subscripts]`, where `chain` selects the view. Only those elements are copied.
    pub fn read(&self, chain: &ViewChain, subscripts: &[Subscript]) -> Result<DynArray> {
        let memory = self.borrow(&self.layout)?;
        let selected = chain.read(&memory.array())?.slice(subscripts)?;
        selected.take_snapshot()
    }

    /// NumPy's `view[subscripts] = value`. With index arrays or masks, it rewrites the whole view.
    pub fn write(&mut self, chain: &ViewChain, subscripts: &[Subscript], value: DynOperand) -> Result<()> {
        let is_gather = |subscript: &Subscript| match subscript {
            Subscript::Array(indices) => indices.ndim() > 0 || indices.dtype() == DType::Bool,
            _ => false,
        };
        if subscripts.iter().any(is_gather) {
            return self.update(chain, |elements| elements.set(subscripts, value));
        }
        let mut sliced = chain.clone();
        sliced.push(View::Slice(subscripts.to_vec()).into(), chain.read(&self.placeholder)?.shape())?;
        self.update(&sliced, |elements| elements.set([], value))
    }

    /// As [`ViewChain::update`]. If `modify` or the evaluation of its result fails, the memory is unchanged.
    pub fn update(&mut self, chain: &ViewChain, modify: impl FnOnce(&mut DynArray) -> Result<()>) -> Result<()> {
        ensure!(!self.is_read_only(), Argument, "assign: the shared memory is read-only; write to a copy");
        let (mut memory, remaining_chain) = match chain.locate(&self.placeholder, &self.layout)? {
            Some(layout) => (self.borrow(&layout)?, ViewChain::EMPTY),
            None => (self.borrow(&self.layout)?, chain),
        };
        let mut elements = memory.array();
        remaining_chain.update(&mut elements, modify)?;
        elements = elements.take_snapshot()?;
        memory.write(&elements)?.wait()
    }

    /// Borrows the elements at `layout`, which lie inside the memory, once the other library has finished with them.
    fn borrow(&self, layout: &Layout) -> Result<DynForeign<'static>> {
        let device = self.placeholder.device();
        self.wait_for_other_libraries()?;
        // SAFETY: the tensor keeps the memory, nothing else uses it now, and each caller waits for its own work.
        unsafe {
            let tensor = create_tensor(device, layout, self.is_read_only(), Stream::Unordered, self.tensor.clone())?;
            import(device, tensor, Stream::Unordered)
        }
    }

    /// DLPack names a stream only when a tensor is exchanged, so later work may be in any stream.
    fn wait_for_other_libraries(&self) -> Result<()> {
        let device = self.placeholder.device();
        if self.is_exclusive() { Ok(()) } else { exchange::for_device(device)?.wait_for_other_libraries(device) }
    }
}

impl std::fmt::Debug for SharedArray {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "SharedArray({}, {:?}, on {})", self.layout.dtype, self.layout.shape, self.placeholder.device())
    }
}
