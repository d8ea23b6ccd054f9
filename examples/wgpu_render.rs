//! A headless wgpu renderer draws a Triga array directly from its buffer, and saves the image.
//!
//! Usage: `wgpu_render [FILE.png]`

use std::error::Error;
use std::fs::File;

use triga::Array;
use triga::wgpu::wgpu;

const SIDE: u32 = 512;
const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).unwrap_or_else(|| "ripples.png".into());
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (gpu, queue) = pollster::block_on(adapter.request_device(&triga::wgpu::device_descriptor(&adapter)))?;

    let device = triga::wgpu::adopt(&gpu, &queue)?;
    let x = Array::<f32>::linspace(&device, -20.0, 20.0, SIDE as usize)?;
    let y = x.expand_dims(1);
    let ripple = |centre: f32| ((&x - centre) * (&x - centre) + &y * &y).sqrt().sin();
    let height = 0.5 + 0.25 * (ripple(-7.0) + ripple(7.0));

    let loan = height.lend()?;
    let texture = render_values(&gpu, &queue, &triga::wgpu::buffer(&loan)?.0);
    drop(loan);

    let pixels = read_pixels(&gpu, &queue, &texture)?;
    let matches = |(pixel, value): (&[u8], f32)| (f32::from(pixel[0]) - 255.0 * value).abs() <= 1.0;
    assert!(
        pixels.chunks(4).zip(height.to_vec()?).all(matches),
        "each pixel's red channel is proportional to its value"
    );

    let mut encoder = png::Encoder::new(File::create(&path)?, SIDE, SIDE);
    encoder.set_color(png::ColorType::Rgba);
    encoder.write_header()?.write_image_data(&pixels)?;
    println!("rendered {path} on {device}");
    Ok(())
}

fn render_values(gpu: &wgpu::Device, queue: &wgpu::Queue, values: &wgpu::Buffer) -> wgpu::Texture {
    let module = &gpu.create_shader_module(wgpu::include_wgsl!("wgpu_render.wgsl"));
    let options = wgpu::PipelineCompilationOptions { constants: &[("side", SIDE.into())], ..Default::default() };
    let pipeline = gpu.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState { module, entry_point: None, compilation_options: options.clone(), buffers: &[] },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: options,
            targets: &[Some(FORMAT.into())],
        }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    });
    let bindings = gpu.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &[wgpu::BindGroupEntry { binding: 0, resource: values.as_entire_binding() }],
    });
    let texture = gpu.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: SIDE, height: SIDE, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: FORMAT,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
        view_formats: &[],
        texture_binding_view_dimension: None,
    });

    let mut encoder = gpu.create_command_encoder(&Default::default());
    let view = &texture.create_view(&Default::default());
    let target =
        wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops: Default::default() };
    let mut pass = encoder
        .begin_render_pass(&wgpu::RenderPassDescriptor { color_attachments: &[Some(target)], ..Default::default() });
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &bindings, &[]);
    pass.draw(0..3, 0..1);
    drop(pass);
    queue.submit([encoder.finish()]);
    texture
}

fn read_pixels(gpu: &wgpu::Device, queue: &wgpu::Queue, texture: &wgpu::Texture) -> Result<Vec<u8>, Box<dyn Error>> {
    let buffer = &gpu.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: (4 * SIDE * SIDE).into(),
        usage: wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ,
        mapped_at_creation: false,
    });
    let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * SIDE), ..Default::default() };
    let mut encoder = gpu.create_command_encoder(&Default::default());
    encoder.copy_texture_to_buffer(
        texture.as_image_copy(),
        wgpu::TexelCopyBufferInfo { buffer, layout },
        texture.size(),
    );
    queue.submit([encoder.finish()]);
    buffer.map_async(wgpu::MapMode::Read, .., drop);
    gpu.poll(wgpu::PollType::wait_indefinitely())?;
    Ok(buffer.get_mapped_range(..)?.to_vec())
}
