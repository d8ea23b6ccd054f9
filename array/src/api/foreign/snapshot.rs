//! Copies that stop depending on foreign memory before they are returned.

use triga_core::Result;

use crate::ir::GraphLockGuard;
use crate::ir::{Operand, Operation, State};
use crate::{DynArray, Subscript};

impl DynArray {
    /// Whether its elements are those in borrowed memory, at most sliced or rearranged, and not computed from them.
    pub fn aliases_foreign_memory(&self) -> bool {
        let lock = GraphLockGuard::acquire(self.device());
        let mut node = &self.0;
        loop {
            match &node.shared(&lock.token).state {
                State::Materialized(storage) => return storage.memory().is_foreign(),
                State::Pending(Operation::View(_) | Operation::Reshape, operands)
                    if let [Operand::Node(source)] = &operands[..] =>
                {
                    node = source;
                }
                _ => return false,
            }
        }
    }

    /// Computes its elements into new memory, and waits for that. No later write to foreign memory changes the result.
    ///
    /// The repeated elements of a broadcast are copied once. An index that is out of range is reported here.
    #[track_caller]
    pub fn take_snapshot(&self) -> Result<Self> {
        let select_distinct = |&stride: &i64| if stride == 0 { Subscript::from(..1) } else { Subscript::from(..) };
        let distinct = self.slice(self.0.resolve_strided().strides.iter().map(select_distinct).collect::<Vec<_>>())?;
        let copy = Self(distinct.0.copy());
        copy.lend()?.ready().wait()?;
        copy.broadcast_to(self.shape())
    }
}
