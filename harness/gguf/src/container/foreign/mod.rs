//! The types of pinned forks, by name and size alone: enough to show a model's mix and to check its layout.

mod types;

/// A fork's tensor type. It can be decoded only if a [`TensorType`](crate::TensorType) has its id.
#[derive(Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are those of `TensorType`")]
pub struct ForeignType {
    pub fork: &'static str,
    pub name: &'static str,
    pub id: u32,
    pub block_len: usize,
    pub block_bytes: usize,
    pub row_header_bytes: usize,
}

impl ForeignType {
    /// The type that a fork gives this id, which is never one that ggml uses or has used.
    pub fn from_id(id: u32) -> Option<&'static Self> {
        types::ALL.binary_search_by_key(&id, |ty| ty.id).ok().map(|index| &types::ALL[index])
    }
}

const fn of(fork: &'static str, name: &'static str, id: u32, sizes: [usize; 3]) -> ForeignType {
    ForeignType { fork, name, id, block_len: sizes[0], block_bytes: sizes[1], row_header_bytes: sizes[2] }
}
