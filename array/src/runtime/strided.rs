//! Views, as kernels and libraries read them in place.

use std::iter::repeat_n;

use smallvec::SmallVec;

use crate::ir::{GraphLockGuard, NodeRef, Operand, Operation, State, packed_strides};

/// An array as evenly spaced elements of a stored one.
pub struct Strided {
    /// The array that it is a view of.
    pub source: NodeRef,
    /// The index of its first element in the source.
    pub offset: usize,
    /// The distance in elements between neighbours along each axis; 0 where the extent is 1.
    pub strides: SmallVec<i64, 4>,
}

impl Strided {
    /// Whether reading it in place computes no more elements than packing its `len` would.
    pub fn should_read_in_place(&self, len: usize) -> bool {
        let lock = GraphLockGuard::acquire(self.source.device());
        let mut state = &self.source.shared(&lock.token).state;
        while let State::Pending(Operation::Reshape, operands) = state
            && let [Operand::Node(reshaped)] = &operands[..]
        {
            state = &reshaped.shared(&lock.token).state;
        }
        self.source.len() <= len || !matches!(state, State::Pending(operation, _) if !operation.is_boundary())
    }
}

/// The stride of one axis that stands for several, if there is one.
pub fn merged_stride(extents: &[usize], strides: &[i64]) -> Option<i64> {
    let axes = || extents.iter().zip(strides).filter(|(extent, _)| **extent != 1);
    let is_uniform = axes().zip(axes().skip(1)).all(|((_, &outer), (&extent, &inner))| outer == inner * extent as i64);
    is_uniform.then(|| axes().next_back().map_or(0, |(_, &stride)| stride))
}

impl NodeRef {
    /// Resolves pending views to strides, so that a library can read their source in place.
    pub fn resolve_strided(&self) -> Strided {
        let lock = GraphLockGuard::acquire(self.device());
        let (mut source, mut views) = (self, Vec::new());
        while let State::Pending(Operation::View(map), operands) = &source.shared(&lock.token).state
            && let [Operand::Node(viewed)] = &operands[..]
        {
            views.push(map);
            source = viewed;
        }
        let (mut offset, mut strides) = (0, packed_strides(source.shape()));
        strides.iter_mut().zip(source.shape()).filter(|(_, extent)| **extent == 1).for_each(|(stride, _)| *stride = 0);
        for map in views.iter().rev() {
            offset += map.starts.iter().zip(&strides).map(|(&start, stride)| start as i64 * stride).sum::<i64>();
            let outer = std::mem::replace(&mut strides, repeat_n(0, map.shape.len()).collect());
            map.axis_strides
                .iter()
                .for_each(|link| strides[link.view_axis] += link.step as i64 * outer[link.source_axis]);
        }
        Strided { source: source.clone(), offset: offset as usize, strides }
    }
}
