//! A cudarc program shares its stream and a slice with Triga. Nothing is copied, and neither side waits for the other.

use std::error::Error;

use triga::cuda::cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use triga::cuda::cudarc::nvrtc::compile_ptx;

const COUNT: usize = 1 << 20;

fn main() -> Result<(), Box<dyn Error>> {
    // cudarc panics without a driver, whereas Triga's error says what to install.
    triga::find("cuda")?;
    let context = CudaContext::new(0)?;
    let stream = context.new_stream()?;
    let add_index = context.load_module(compile_ptx(include_str!("cudarc_stream.cu"))?)?.load_function("add_index")?;
    let add_index = |slice: &mut _| {
        // SAFETY: the kernel takes a pointer to as many floats as there are threads.
        unsafe { stream.launch_builder(&add_index).arg(slice).launch(LaunchConfig::for_num_elems(COUNT as u32)) }
    };

    let mut slice = stream.alloc_zeros::<f32>(COUNT)?;
    add_index(&mut slice)?;

    let device = triga::cuda::adopt(&stream)?;
    // SAFETY: the borrow ends below.
    let mut values = unsafe { triga::cuda::borrow_slice_mut(&device, &mut slice, COUNT) }?;

    values.write(&(values.array() - values.array().max()))?;
    values.release()?;

    add_index(&mut slice)?;
    let result = stream.clone_dtoh(&slice)?;
    let expected = (0..COUNT).map(|index| 2.0 * index as f32 - (COUNT - 1) as f32);
    assert!(result.into_iter().eq(expected), "each value is twice its index, minus the maximum index");
    println!("{COUNT} values are correct on {device}");
    Ok(())
}
