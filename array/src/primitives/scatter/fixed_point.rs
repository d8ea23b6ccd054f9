//! Sums of floats that are independent of the summation order, because they are sums of integers.
//!
//! One pass finds the largest exponent among each entry's values. A second turns the values into fixed point relative
//! to that exponent, and adds them atomically. A number is one or more limbs, each with headroom for the carries of a
//! whole sum.

use std::sync::{Arc, LazyLock};

use triga_core::{DType, Kind, Result};

use super::methods::Scatter;
use crate::ir::dtype::wrap_to_constant;
use crate::ir::{AffineIndexMap, Atomic, Constant, Custom, NodeRef, Op};

/// The passes visit every entry, so with more than this many for each value a sort costs less.
const MAX_ENTRIES_PER_VALUE: usize = 8;

pub struct FixedPoint {
    limbs: usize,
    limb_bits: u32,
}

/// The elementwise functions for one float type.
struct FixedPointFunctions {
    max_exponent: Arc<Custom>,
    limb: Arc<Custom>,
    scale_limb: Arc<Custom>,
    total: Arc<Custom>,
}

impl FixedPointFunctions {
    fn for_dtype(dtype: DType) -> &'static Self {
        static FUNCTIONS: LazyLock<[FixedPointFunctions; 2]> =
            LazyLock::new(|| [DType::F32, DType::F64].map(FixedPointFunctions::new));
        &FUNCTIONS[usize::from(dtype == DType::F64)]
    }

    fn new(float: DType) -> Self {
        let define_function = |name, parameters: &[_], result, body: &str| {
            Custom::new(name, parameters, result, &body.replace("_F", &format!("_{}", float.wgsl())))
        };
        let (value, max_exponent, end) = (("value", float), ("max_exponent", DType::I32), ("end", DType::I32));
        let total = [("old", float), value, max_exponent, ("first_limb", DType::I64)];
        Self {
            max_exponent: define_function("max_exponent", &[value], DType::I32, include_str!("max_exponent.wgsl")),
            limb: define_function(
                "limb",
                &[value, max_exponent, end, ("bits", DType::U32)],
                DType::I64,
                include_str!("limb.wgsl"),
            ),
            scale_limb: define_function(
                "scale_limb",
                &[value, end],
                float,
                "return value * triga_power_of_two_F(-end);",
            ),
            total: define_function("total", &total, float, include_str!("total.wgsl")),
        }
    }
}

impl FixedPoint {
    /// The format that drops less than 2 ulp of a sum's largest term from all its terms together, or `None` if fixed
    /// point is unsuitable for `scatter`.
    pub fn for_sums(scatter: &Scatter) -> Option<Self> {
        let (dtype, count) = (scatter.values.dtype(), scatter.destinations.len());
        let capabilities = scatter.values.device().capabilities();
        let carry_bits = count.next_power_of_two().ilog2().max(2);
        let digits = if dtype == DType::F64 { f64::MANTISSA_DIGITS } else { f32::MANTISSA_DIGITS };
        let limb_bits = i64::BITS - 1 - carry_bits;
        let limbs = (digits + carry_bits - 1).div_ceil(limb_bits) as usize;
        let bytes = (scatter.entry_count * scatter.width).saturating_mul(limbs * size_of::<i64>()) as u64;
        let is_suitable =
            dtype.kind() == Kind::Real && scatter.entry_count <= count.saturating_mul(MAX_ENTRIES_PER_VALUE);
        let fits = capabilities.int64_atomics && bytes <= capabilities.limits.buffer_size;
        (is_suitable && fits).then_some(Self { limbs, limb_bits })
    }

    /// The target's elements with their sums added, as a column.
    #[track_caller]
    pub fn compute_totals(&self, scatter: &Scatter, target: &NodeRef) -> Result<NodeRef> {
        let (device, dtype, element_count) = (target.device(), target.dtype(), target.len());
        let (functions, values, count) =
            (FixedPointFunctions::for_dtype(dtype), &scatter.values, scatter.destinations.len());
        let column = |node: &NodeRef| node.reshape(&[node.len(), 1]);

        let max_exponents = NodeRef::full(device, &[element_count, 1], Constant::from_element(0i32));
        let exponents = NodeRef::map(&functions.max_exponent, DType::I32, [values.into()])?;
        let max_exponents = max_exponents
            .update(&exponents, None, Some(Atomic::Max), |max_exponents| scatter.gather_destinations(max_exponents))?;

        // How far below the maximum exponent's leading bit each limb ends.
        let bits = Constant::from_element(self.limb_bits as i32);
        let ends = NodeRef::indices(device, DType::I32, &[self.limbs])
            .apply_binary(Op::Multiply, bits)?
            .apply_binary(Op::Add, bits)?;
        let max_exponent_per_value = column(&scatter.gather_destinations(&max_exponents)?);
        let operands = [
            column(values).into(),
            max_exponent_per_value.into(),
            (&ends).into(),
            Constant::from_element(self.limb_bits).into(),
        ];
        let limbs = NodeRef::map(&functions.limb, DType::I64, operands)?.reshape(&[count, scatter.width * self.limbs]);
        let sums = NodeRef::full(device, &[element_count, self.limbs], Constant::from_element(0i64));
        let sums = sums.update(&limbs, None, Some(Atomic::Add), |sums| scatter.gather_destinations(sums))?;

        let scaled_limbs = NodeRef::map(&functions.scale_limb, dtype, [sums.cast(dtype).into(), ends.into()])?;
        let fractions = scaled_limbs.reduce(Op::Add, wrap_to_constant(dtype, 0), &[1]);
        let first_limbs = sums.view(AffineIndexMap::range(sums.shape(), 1, 0, 1));
        let operands = [column(target), fractions, max_exponents, first_limbs].map(Into::into);
        NodeRef::map(&functions.total, dtype, operands)
    }
}
