//! Turns four vectors into their components, and back.

use std::array;

use bytemuck::Pod;

/// Each component of four vectors.
#[inline(always)]
pub fn unzip<T: Pod, const N: usize>(vectors: [[T; N]; 4]) -> [[T; 4]; N] {
    transpose(vectors)
}

/// Four vectors from their components.
#[inline(always)]
pub fn zip<T: Pod, const N: usize>(components: [[T; 4]; N]) -> [[T; N]; 4] {
    transpose(components)
}

#[inline(always)]
fn transpose<T: Pod, const M: usize, const N: usize>(rows: [[T; N]; M]) -> [[T; M]; N] {
    // Without intrinsics, the compiler moves the scalars of this commonest case one by one.
    #[cfg(target_arch = "x86_64")]
    if (size_of::<T>(), M, N) == (4, 4, 4) {
        let [mut a, mut b, mut c, mut d] = bytemuck::cast(rows);
        // SAFETY: every x86-64 processor has SSE.
        unsafe { std::arch::x86_64::_MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d) };
        return bytemuck::cast([a, b, c, d]);
    }
    array::from_fn(|column| array::from_fn(|row| rows[row][column]))
}
