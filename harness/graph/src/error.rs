//! What can go wrong.

use gguf_exact::TensorType;

use crate::{DIMS, Layout, Op};

/// The result of anything that can go wrong here.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What ggml would abort on, or would do without a determined result.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
#[non_exhaustive]
pub enum Error {
    #[error("out of memory: {needed} more bytes are needed, and {used} of the context's {budget} are used")]
    OutOfMemory { needed: usize, used: usize, budget: usize },
    #[error("the system cannot allocate the {0} bytes of a tensor")]
    Allocation(usize),
    #[error("a tensor has 1 to {DIMS} dimensions, not {0}")]
    Dimensions(usize),
    #[error("a row of {row} values is not a whole number of {ty} blocks")]
    PartialBlock { ty: TensorType, row: usize },
    #[error("each row of {0} starts with a header, which strides cannot describe")]
    RowHeader(TensorType),
    #[error("the size of the tensor overflows")]
    Overflow,
    #[error("{given} bytes cannot fill {layout}")]
    WrongSize { layout: Layout, given: usize },
    #[error("only a tensor that was allocated from the context can be written, not a view or a file's")]
    ReadOnly,
    #[error("the result of {0} cannot be a parameter")]
    NotAnInput(Op),
    #[error("a view has a stride for each dimension but the first, so {dimensions} dimensions cannot have {strides}")]
    Strides { dimensions: usize, strides: usize },
    #[error("the view needs {needed} bytes of a tensor that has {available}")]
    ViewOutside { needed: usize, available: usize },
    #[error("RESHAPE needs a contiguous tensor, not {0}: take `cont` of it first")]
    NotContiguous(Layout),
    #[error("{0} needs rows without gaps, not {1}: take `cont` of it first")]
    RowsNotContiguous(Op, Layout),
    #[error("{0:?} cannot be reshaped to {1:?}, which has another count of values")]
    Reshape([usize; DIMS], [usize; DIMS]),
    #[error("the axes {0:?} are not 0, 1, 2 and 3 in some order")]
    Axes([usize; DIMS]),
    #[error("the first dimension of a {0} tensor runs through its blocks, and cannot be moved")]
    MovesBlocks(TensorType),
    #[error("{0} repeats its second operand to fill the first, but {2:?} does not divide {1:?}")]
    Broadcast(Op, [usize; DIMS], [usize; DIMS]),
    #[error("{0} takes F32, F16 or BF16 and then the same type or F32, not {1} and {2}")]
    OperandTypes(Op, TensorType, TensorType),
    #[error(
        "MUL_MAT needs weights of floats, and F32 inputs with rows as long and whole multiples of their matrices, not {0} and {1}"
    )]
    Product(Box<Layout>, Box<Layout>),
    #[error("GET_ROWS cannot read {0}")]
    TableType(TensorType),
    #[error("GET_ROWS needs I32 indices of shape [any, {n2}, {n3}, 1], not {indices}")]
    Indices { n2: usize, n3: usize, indices: Layout },
    #[error("GET_ROWS is asked for row {index} of {rows}")]
    NoSuchRow { index: i32, rows: usize },
    #[error(transparent)]
    Gguf(#[from] gguf_exact::Error),
}
