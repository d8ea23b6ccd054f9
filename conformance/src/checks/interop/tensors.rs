//! DLPack, against tensors that are constructed and read manually.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use triga::dlpack::ffi::{DLDataType, DLTensor};
use triga::dlpack::{self, Stream, Tensor};

use crate::adopted::{make_ramp, submit_slow_work};
use crate::prelude::*;

const F32: DLDataType = DLDataType { code: 2, bits: 32, lanes: 1 };

pub fn checks(group: &mut Group) {
    let mut add =
        |name, body: fn(&Context, &dyn Peer) -> Outcome| _ = group.add_as(name, move |cx| run_with_peer(cx, body));
    add("dlpack_imports_any_layout", imports_any_layout);
    add("dlpack_writes_unless_read_only", writes_unless_read_only);
    add("dlpack_rejects_unsupported_tensors", rejects_unsupported_tensors);
    add("dlpack_exports_after_pending_work", exports_after_pending_work);
    add("dlpack_round_trips_keep_the_address", round_trips_keep_the_address);
}

/// The library that exchanges tensors with Triga.
trait Peer {
    /// The stream that the peer uses.
    fn stream(&self) -> Stream;

    /// Enqueues a write of `values` to new memory on the peer's stream. Returns the address and the memory's owner.
    fn write_floats(&self, values: &[f32]) -> Outcome<(*mut c_void, Box<dyn Send>)>;

    /// Reads `count` floats from `address` on the peer's stream.
    unsafe fn read_floats(&self, address: *const c_void, count: usize) -> Outcome<Vec<f32>>;
}

struct Host;

impl Peer for Host {
    fn stream(&self) -> Stream {
        Stream::Unordered
    }

    fn write_floats(&self, values: &[f32]) -> Outcome<(*mut c_void, Box<dyn Send>)> {
        let mut values = values.to_vec();
        Ok((values.as_mut_ptr().cast(), Box::new(values)))
    }

    unsafe fn read_floats(&self, address: *const c_void, count: usize) -> Outcome<Vec<f32>> {
        // SAFETY: `address` points to `count` floats.
        Ok(unsafe { std::slice::from_raw_parts(address.cast(), count) }.to_vec())
    }
}

impl Peer for Arc<cuda::cudarc::driver::CudaStream> {
    fn stream(&self) -> Stream {
        Stream::Cuda(self.cu_stream().cast())
    }

    fn write_floats(&self, values: &[f32]) -> Outcome<(*mut c_void, Box<dyn Send>)> {
        use cuda::cudarc::driver::DevicePtr;
        let (source, mut slice) = (self.clone_htod(values)?, self.alloc_zeros::<f32>(values.len())?);
        self.synchronize()?;
        crate::adopted::cuda::submit_slow_stream_work(self)?;
        self.memcpy_dtod(&source, &mut slice)?;
        let address = slice.device_ptr(self).0;
        Ok((ptr::without_provenance_mut(address as usize), Box::new(slice)))
    }

    unsafe fn read_floats(&self, address: *const c_void, count: usize) -> Outcome<Vec<f32>> {
        let mut values = vec![0.0; count];
        self.context().bind_to_thread()?;
        // SAFETY: `address` points to `count` floats, and the copy completes before `values` is returned.
        unsafe {
            cuda::cudarc::driver::result::memcpy_dtoh_async(&mut values, address.addr() as u64, self.cu_stream())
        }?;
        self.synchronize()?;
        Ok(values)
    }
}

fn run_with_peer(cx: &Context, body: fn(&Context, &dyn Peer) -> Outcome) -> Outcome {
    match cx.device.info().backend {
        "host" => body(cx, &Host),
        "cuda" => {
            use cuda::cudarc::driver::CudaContext;
            let (handle, ordinal) = cuda::context(&cx.device)?;
            // SAFETY: the device keeps the context. The wrapper would destroy it, so it is never dropped.
            let context =
                std::mem::ManuallyDrop::new(unsafe { CudaContext::from_raw_context(ordinal, ordinal as i32, handle) }?);
            body(cx, &context.new_stream()?)
        }
        _ => cx.refuses(dlpack::device(&cx.device), ErrorKind::Unsupported, &["DLPack"]),
    }
}

#[derive(PartialEq)]
enum Access {
    ReadOnly,
    Writable,
}

/// Returns a tensor over the floats 0 to 23, modified by `edit`, and an `Arc` that the tensor holds until it is
/// deleted.
fn make_tensor(
    cx: &Context,
    peer: &dyn Peer,
    shape: &[i64],
    strides: &[i64],
    access: Access,
    edit: impl FnOnce(&mut DLTensor),
) -> Outcome<(Tensor, Arc<()>)> {
    let ((data, memory), ref_counter) = (peer.write_floats(&make_ramp(0.0, 24))?, Arc::new(()));
    let (mut shape, mut strides) = (shape.to_vec(), strides.to_vec());
    let mut description = DLTensor {
        data,
        device: dlpack::device(&cx.device)?,
        ndim: shape.len() as i32,
        dtype: F32,
        shape: shape.as_mut_ptr(),
        strides: strides.as_mut_ptr(),
        byte_offset: 0,
    };
    edit(&mut description);
    // SAFETY: the owner keeps all that the description points to.
    Ok((
        unsafe { Tensor::new(description, access == Access::ReadOnly, (shape, strides, memory, ref_counter.clone())) }?,
        ref_counter,
    ))
}

fn import_tensor(cx: &Context, peer: &dyn Peer, tensor: Tensor) -> Result<DynForeign<'static>> {
    // SAFETY: the peer is done with the memory once its stream is.
    unsafe { dlpack::import(&cx.device, tensor, peer.stream()) }
}

fn imports_any_layout(cx: &Context, peer: &dyn Peer) -> Outcome {
    /// The shape, the strides, the first element's index, and the expected elements.
    type Case = (&'static [i64], Option<&'static [i64]>, u64, &'static [f32]);
    let cases: [Case; 6] = [
        (&[2, 3], None, 0, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]),
        (&[2, 3], None, 5, &[5.0, 6.0, 7.0, 8.0, 9.0, 10.0]),
        (&[2, 3], Some(&[-10, 2]), 11, &[11.0, 13.0, 15.0, 1.0, 3.0, 5.0]),
        (&[2, 3], Some(&[0, -1]), 23, &[23.0, 22.0, 21.0, 23.0, 22.0, 21.0]),
        (&[], None, 7, &[7.0]),
        (&[0, 3], None, 0, &[]),
    ];
    for (shape, strides, first, expected) in cases {
        let (tensor, ref_counter) =
            make_tensor(cx, peer, shape, strides.unwrap_or(shape), Access::ReadOnly, |tensor| {
                tensor.byte_offset = 4 * first;
                tensor.strides = if strides.is_some() { tensor.strides } else { ptr::null_mut() };
                tensor.data = if expected.is_empty() { ptr::null_mut() } else { tensor.data };
            })?;
        let imported = import_tensor(cx, peer, tensor)?.typed::<f32>()?;
        cx.same("shape", imported.shape().iter().map(|&extent| extent as i64).collect::<Vec<_>>(), shape)?;
        cx.equal(format_args!("{shape:?} by {strides:?} from {first}"), imported.array(), expected)?;
        imported.release()?.wait()?;
        cx.same("references after the release", Arc::strong_count(&ref_counter), 1)?;
    }
    Ok(())
}

fn writes_unless_read_only(cx: &Context, peer: &dyn Peer) -> Outcome {
    let values = Array::from_slice(&cx.device, &[-1.0f32, -2.0, -3.0])?;
    let (read_only, _) = make_tensor(cx, peer, &[3], &[1], Access::ReadOnly, |_| ())?;
    cx.refuses(import_tensor(cx, peer, read_only)?.write(values.as_dyn()), ErrorKind::Argument, &["for reading"])?;

    let (writable, _) = make_tensor(cx, peer, &[3], &[-2], Access::Writable, |tensor| tensor.byte_offset = 20)?;
    let data = writable.description().data;
    let mut imported = import_tensor(cx, peer, writable)?;
    imported.write(values.as_dyn())?.wait()?;
    // SAFETY: the borrow keeps the 24 floats.
    cx.equal("memory", unsafe { peer.read_floats(data, 7) }?, [0.0, -3.0, 2.0, -2.0, 4.0, -1.0, 6.0])
}

fn rejects_unsupported_tensors(cx: &Context, peer: &dyn Peer) -> Outcome {
    let cases: [(fn(&mut DLTensor), _, _); 3] = [
        (|tensor| tensor.dtype.bits = 16, ErrorKind::Type, "16 bits"),
        (|tensor| tensor.device.device_type = 8, ErrorKind::Argument, "device"),
        (|tensor| tensor.byte_offset = 2, ErrorKind::Argument, "misaligned"),
    ];
    for (corrupt, kind, word) in cases {
        let (tensor, ref_counter) = make_tensor(cx, peer, &[3], &[1], Access::Writable, corrupt)?;
        cx.refuses(import_tensor(cx, peer, tensor), kind, &[word])?;
        cx.same("references after the rejection", Arc::strong_count(&ref_counter), 1)?;
    }
    Ok(())
}

fn exports_after_pending_work(cx: &Context, peer: &dyn Peer) -> Outcome {
    // The first round compiles, which gives the slow work time to finish.
    for first in [0.0, 100.0] {
        let x = Array::from_shape_slice(&cx.device, [2, 3], &make_ramp(first, 6))?;
        submit_slow_work(&cx.device)?;
        let view = (&x * 2.0).slice(s![.., 1..]).t();
        // SAFETY: the peer's stream is valid, and it only reads.
        let tensor = unsafe { dlpack::export(view.as_dyn(), peer.stream()) }?;
        drop(view);
        let described = tensor.description();
        // SAFETY: the view spans five floats.
        let values = unsafe { peer.read_floats(described.data, 5) }?;
        cx.equal("values", values, make_ramp(first + 1.0, 5).iter().map(|value| 2.0 * value).collect::<Vec<_>>())?;
        cx.same(
            "layout",
            (tensor.shape(), tensor.strides(), described.byte_offset),
            (&[2, 2][..], Some(&[1, 3][..]), 0),
        )?;
        cx.same("type", (described.dtype, described.device), (F32, dlpack::device(&cx.device)?))?;
        verify!(tensor.is_read_only());
    }
    Ok(())
}

fn round_trips_keep_the_address(cx: &Context, _: &dyn Peer) -> Outcome {
    for &dtype in DType::ALL.iter().filter(|&&dtype| cx.capabilities().supports(dtype)) {
        let bytes: Vec<u8> = (0..8 * dtype.size()).map(|index| (index % 3 == 0).into()).collect();
        let mut x = DynArray::from_bytes(&cx.device, dtype, [2, 4], &bytes)?;
        // SAFETY: everything stays in one queue, and nothing is written.
        unsafe {
            let exported = Tensor::from_raw(dlpack::export_mut(&mut x, Stream::Unordered)?.into_raw())?;
            let address = exported.description().data;
            let y = dlpack::import(&cx.device, exported, Stream::Unordered)?;
            verify!(y.is_writable());
            let y = y.into_array();
            let reexported = Tensor::from_raw_legacy(dlpack::export(&y, Stream::Unordered)?.into_raw_legacy())?;
            cx.same(format_args!("{dtype}"), (reexported.description().data, y.dtype()), (address, dtype))?;
            cx.equal(format_args!("{dtype}"), y.to_bytes()?, bytes)?;
        }
    }
    Ok(())
}
