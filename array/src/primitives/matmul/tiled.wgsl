// Tiled matrix multiplication, with one square tile of the result per workgroup.
//
// Both operands are treated as rows of `k` elements, which transposes the right operand. The workgroup iterates over
// `k` in steps of `TILE_K`. Each loader thread copies a 4 x 4 block into a panel in workgroup memory, and each of the
// 16 x 16 threads accumulates `BLOCKS` x `BLOCKS` blocks of the result from the two panels.
//
// Defined by the caller: the types `Element` and `Index`; the constants `BLOCKS`, `TILE_K` and `STAGES`; `multiply_add`;
// and `read_quad` and `write_quad`, with their buffers.

alias Quad = vec4<Element>;

struct Block { a: Quad, b: Quad, c: Quad, d: Quad }

// Split-K: `k` is divided into ranges of `split_k_len`, whose partial products are stored consecutively. An operand is
// contiguous along either `k` or its other axis, and `leading` is the stride of the axis that is not contiguous.
struct Parameters {
    batches: Index,
    rows: Index,
    columns: Index,
    k: Index,
    split_k_len: Index,
    left_offset: Index,
    left_batch_stride: Index,
    left_leading: Index,
    left_is_k_contiguous: Index,
    right_offset: Index,
    right_batch_stride: Index,
    right_leading: Index,
    right_is_k_contiguous: Index,
}

var<immediate> params: Parameters;

// The quads per tile edge, the quads per panel, and the threads that load one panel.
const QUADS = 16u * BLOCKS;
const PANEL = QUADS * TILE_K;
const LOADERS = PANEL / 4u;

// With two stages, one pair of panels is loaded while slower threads still read the other pair.
var<workgroup> panels: array<Quad, 2u * PANEL * STAGES>;

// Returns the index in a panel of `quad` at the first of the four `k` indices of `layer`. The XOR swizzle avoids bank
// conflicts between loaders that store the same `quad`.
fn get_panel_index(layer: u32, quad: u32) -> u32 {
    return layer * 4u * QUADS + (quad ^ ((layer * (32u / TILE_K)) & 7u));
}

// Returns how many of the four indices from `first` are less than `end`.
fn count_in_bounds(first: Index, end: Index) -> i32 {
    return i32(min(end - min(first, end), 4));
}

struct Loader {
    is_right: bool,
    is_k_contiguous: bool,
    // The index of the block's first element, and the stride between the block's four quads.
    index: Index,
    leading: Index,
    // The in-bounds extent of the operand from the block's start, along the row axis and along `k`.
    valid_rows: i32,
    valid_k: i32,
    panel_index: u32,
}

fn create_loader(thread: u32, tile: vec2<u32>, batch: Index, first_k: Index, k: i32) -> Loader {
    let is_right = thread >= LOADERS;
    let is_k_contiguous = select(params.left_is_k_contiguous, params.right_is_k_contiguous, is_right) != 0;
    let leading = select(params.left_leading, params.right_leading, is_right);
    let matrix = select(
        params.left_offset + batch * params.left_batch_stride,
        params.right_offset + batch * params.right_batch_stride,
        is_right,
    );
    // Adjacent threads load blocks that are adjacent in memory.
    let loader_index = thread % LOADERS;
    let layer = select(loader_index / QUADS, loader_index % (TILE_K / 4u), is_k_contiguous);
    let quad = select(loader_index % QUADS, loader_index / (TILE_K / 4u), is_k_contiguous);
    let first_row = 4 * (Index(select(tile.y, tile.x, is_right)) * Index(QUADS) + Index(quad));
    let block_k = first_k + Index(4u * layer);
    return Loader(
        is_right,
        is_k_contiguous,
        matrix + select(block_k * leading + first_row, first_row * leading + block_k, is_k_contiguous),
        leading,
        select(0, count_in_bounds(first_row, select(params.rows, params.columns, is_right)), thread < 2u * LOADERS),
        k - i32(4u * layer),
        select(0u, PANEL, is_right) + get_panel_index(layer, quad),
    );
}

fn load_block(loader: Loader) -> Block {
    let quad_count = select(loader.valid_k, loader.valid_rows, loader.is_k_contiguous);
    let valid_count = select(loader.valid_rows, loader.valid_k, loader.is_k_contiguous);
    return Block(
        read_quad(loader.is_right, loader.index, select(0, valid_count, quad_count > 0)),
        read_quad(loader.is_right, loader.index + loader.leading, select(0, valid_count, quad_count > 1)),
        read_quad(loader.is_right, loader.index + 2 * loader.leading, select(0, valid_count, quad_count > 2)),
        read_quad(loader.is_right, loader.index + 3 * loader.leading, select(0, valid_count, quad_count > 3)),
    );
}

fn store_in_panel(panel_index: u32, block: Block) {
    panels[panel_index] = block.a;
    panels[panel_index + QUADS] = block.b;
    panels[panel_index + 2u * QUADS] = block.c;
    panels[panel_index + 3u * QUADS] = block.d;
}

fn transpose_block(block: Block) -> Block {
    return Block(
        Quad(block.a.x, block.b.x, block.c.x, block.d.x),
        Quad(block.a.y, block.b.y, block.c.y, block.d.y),
        Quad(block.a.z, block.b.z, block.c.z, block.d.z),
        Quad(block.a.w, block.b.w, block.c.w, block.d.w),
    );
}

fn add_outer_product(sum: Block, column: Quad, row: Quad) -> Block {
    return Block(
        multiply_add(column.xxxx, row, sum.a),
        multiply_add(column.yyyy, row, sum.b),
        multiply_add(column.zzzz, row, sum.c),
        multiply_add(column.wwww, row, sum.d),
    );
}

// A thread's blocks are half a tile apart. Named fields, unlike an array, reliably stay in registers.
struct Sums { top_left: Block, top_right: Block, bottom_left: Block, bottom_right: Block }

fn accumulate_k_step(sums: Sums, left_index: u32, right_index: u32) -> Sums {
    let top = panels[left_index];
    let left = panels[right_index];
    let top_left = add_outer_product(sums.top_left, top, left);
    if BLOCKS == 1u {
        return Sums(top_left, Block(), Block(), Block());
    }
    let bottom = panels[left_index + 16u];
    let right = panels[right_index + 16u];
    return Sums(
        top_left,
        add_outer_product(sums.top_right, top, right),
        add_outer_product(sums.bottom_left, bottom, left),
        add_outer_product(sums.bottom_right, bottom, right),
    );
}

fn store_block(block: Block, matrix: Index, row: Index, column: Index) {
    let index = (matrix * params.rows + row) * params.columns + column;
    let quad_count = count_in_bounds(row, params.rows);
    let valid_count = count_in_bounds(column, params.columns);
    write_quad(index, select(0, valid_count, quad_count > 0), block.a);
    write_quad(index + params.columns, select(0, valid_count, quad_count > 1), block.b);
    write_quad(index + 2 * params.columns, select(0, valid_count, quad_count > 2), block.c);
    write_quad(index + 3 * params.columns, select(0, valid_count, quad_count > 3), block.d);
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let matrix = Index(group.z);
    let first_k = matrix / params.batches * params.split_k_len;
    let k = i32(min(params.k - first_k, params.split_k_len));
    var loader = create_loader(thread, group.xy, matrix % params.batches, first_k, k);

    // 32 threads cover 4 x 8 quads, interleaved so that adjacent threads share each panel read.
    let row_quad = (thread & 1u) | ((thread >> 3u) & 2u) | ((thread >> 4u) & 12u);
    let column_quad = ((thread >> 1u) & 7u) | ((thread >> 2u) & 8u);

    var sums = Sums();
    var block = load_block(loader);
    var stage = 0u;
    for (var k_offset = 0; k_offset < k; k_offset += i32(TILE_K)) {
        if thread < 2u * LOADERS {
            if loader.is_k_contiguous {
                store_in_panel(stage + loader.panel_index, transpose_block(block));
            } else {
                store_in_panel(stage + loader.panel_index, block);
            }
        }
        workgroupBarrier();

        // Prefetch the next block while the current panels are multiplied.
        loader.index += Index(TILE_K) * select(loader.leading, 1, loader.is_k_contiguous);
        loader.valid_k -= i32(TILE_K);
        block = load_block(loader);

        for (var layer = 0u; layer < TILE_K / 4u; layer++) {
            let left_index = stage + get_panel_index(layer, row_quad);
            let right_index = stage + PANEL + get_panel_index(layer, column_quad);
            sums = accumulate_k_step(sums, left_index, right_index);
            sums = accumulate_k_step(sums, left_index + QUADS, right_index + QUADS);
            sums = accumulate_k_step(sums, left_index + 2u * QUADS, right_index + 2u * QUADS);
            sums = accumulate_k_step(sums, left_index + 3u * QUADS, right_index + 3u * QUADS);
        }
        if STAGES == 1u {
            workgroupBarrier();
        }
        stage = 2u * PANEL * (STAGES - 1u) - stage;
    }

    let row = 4 * (Index(group.y) * Index(QUADS) + Index(row_quad));
    let column = 4 * (Index(group.x) * Index(QUADS) + Index(column_quad));
    store_block(sums.top_left, matrix, row, column);
    if BLOCKS == 2u {
        store_block(sums.top_right, matrix, row, column + 64);
        store_block(sums.bottom_left, matrix, row + 64, column);
        store_block(sums.bottom_right, matrix, row + 64, column + 64);
    }
}
