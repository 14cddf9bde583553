//! get_rows: on every type, and as a model's first layer uses it.

use gguf_exact::TensorType;

use super::graph;
use crate::values::{REAL_ROW_LEN, ordinary_blocks, real_blocks, slug};
use crate::{Case, Random};

pub fn cases() -> Vec<Case> {
    let mut cases = vec![
        embedding(TensorType::Q4_K),
        embedding(TensorType::Q8_0),
        graph("rows-batched", "Each row of indices picks from its own matrix of the table.")
            .input("table", TensorType::Q5_0, &[32, 3, 2, 2])
            .indices("ids", &[2, 2, 2], &[2, 0, 1, 1, 0, 2, 2, 1])
            .steps("y = get_rows table ids"),
        graph("rows-of-view", "The table is the middle blocks of every other row.")
            .input("wide", TensorType::Q4_1, &[128, 6])
            .indices("ids", &[3], &[2, 0, 1])
            .steps("table = view wide 64 3 160 20; y = get_rows table ids"),
        graph("rows-of-permuted", "The table's rows and matrices have changed places.")
            .input("stored", TensorType::F16, &[5, 2, 3])
            .indices("ids", &[2, 2], &[2, 1, 0, 2])
            .steps("table = permute stored 0 2 1 3; y = get_rows table ids"),
        graph("rows-by-strided-indices", "The indices are transposed.")
            .floats("table", &[3, 4, 2])
            .indices("stored", &[2, 3], &[0, 1, 2, 3, 3, 0])
            .steps("ids = transpose stored; y = get_rows table ids"),
        graph("rows-by-computed-indices", "Rows of I32 stay I32, and can be the indices of another lookup.")
            .floats("table", &[3, 4])
            .indices("map", &[2, 2], &[3, 1, 0, 2])
            .indices("which", &[1], &[1])
            .steps("ids = get_rows map which; y = get_rows table ids"),
        graph("rows-none", "No indices give no rows.")
            .floats("table", &[3, 4])
            .indices("ids", &[0], &[])
            .steps("y = get_rows table ids"),
    ];
    cases.extend(TensorType::ALL.iter().copied().filter(|ty| ty.fork().is_none()).map(of_type));
    cases
}

fn embedding(ty: TensorType) -> Case {
    let blocks = real_blocks(ty).expect("ggml can quantize to this type");
    let width = REAL_ROW_LEN as u64 / 3;
    let rows = (blocks.len() / ty.block_bytes() * ty.block_len()) as u64 / width;
    graph(&format!("embedding-{}", slug(ty)), &format!("Rows of a real {ty} embedding, times a norm weight."))
        .blocks("token_embd.weight", ty, &[width, rows], blocks)
        .floats("norm.weight", &[width])
        .indices("tokens", &[4], &[rows as i32 - 1, 0, 2, 0])
        .steps("rows = get_rows token_embd.weight tokens; y = mul rows norm.weight")
}

/// The leaf `table` is decoded by the row function and the node `all` by the graph, so the two can be compared.
fn of_type(ty: TensorType) -> Case {
    // More than one block, and for the plain types a length that leaves a tail after any vector loop.
    let row = 37usize.div_ceil(ty.block_len()).max(2);
    let mut random = Random::named(ty.name());
    let blocks = [ordinary_blocks(ty, 2 * row, &mut random), random.bytes(row * ty.block_bytes())].concat();
    let case = graph(&format!("get-rows-{}", slug(ty)), &format!("get_rows on {ty}, if ggml has it."))
        .blocks("table", ty, &[(row * ty.block_len()) as u64, 3], &blocks)
        .indices("in_order", &[3], &[0, 1, 2])
        .indices("ids", &[3], &[2, 0, 2])
        .steps("all = get_rows table in_order; picked = get_rows table ids; expand all; expand picked");
    Case { ty: Some(ty), if_refused: Some("has no get_rows for this type"), ..case }
}
