//! Sizes that a plan takes as parameters.
//!
//! Planning computes with exact sizes. While it is [recorded](SizeProgram::record), each operation on a [`Size`] that
//! comes from an input is appended to a straight-line program, and each comparison becomes a guard. For other inputs that
//! pass the guards, the planner would have made the same decisions, so running the program gives all that differs.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::mem::DropGuard;
use std::{fmt, ops};

use rustc_hash::FxHashMap;

thread_local! {
    static RECORDER: RefCell<Option<Recorder>> = const { RefCell::new(None) };
}

/// An extent, an offset, a stride, or an integer that is computed from them. Arithmetic saturates.
#[derive(Clone, Copy, Default)]
pub struct Size {
    value: i64,
    /// The instruction that computes it, unless it is a constant.
    register: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operator {
    Add,
    Subtract,
    Multiply,
    /// Rounds down.
    Divide,
    Min,
    Max,
    ShiftLeft,
    /// Of the first operand alone, rounded down.
    Log2,
    Less,
    Equal,
}

impl Operator {
    #[inline]
    fn apply(self, a: i64, b: i64) -> i64 {
        match self {
            Self::Add => a.saturating_add(b),
            Self::Subtract => a.saturating_sub(b),
            Self::Multiply => a.saturating_mul(b),
            Self::Divide => a.checked_div_euclid(b).unwrap_or(0),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::ShiftLeft => a.saturating_mul(1 << b.clamp(0, 62)),
            Self::Log2 => a.checked_ilog2().unwrap_or(0).into(),
            Self::Less => (a < b).into(),
            Self::Equal => (a == b).into(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Instruction {
    Input(u32),
    Constant(i64),
    Apply(Operator, u32, u32),
    /// Requires a comparison to have the outcome that it had during planning.
    Guard(Operator, u32, u32, bool),
}

struct Recorder {
    instructions: Vec<Instruction>,
    registers: FxHashMap<Instruction, u32>,
    outputs: Vec<u32>,
}

impl Recorder {
    fn push(&mut self, instruction: Instruction) -> u32 {
        *self.registers.entry(instruction).or_insert_with(|| {
            self.instructions.push(instruction);
            self.instructions.len() as u32 - 1
        })
    }

    fn get_register(&mut self, size: Size) -> u32 {
        size.register.unwrap_or_else(|| self.push(Instruction::Constant(size.value)))
    }
}

/// Calls `record` if planning is being recorded.
fn with_recorder<R>(record: impl FnOnce(&mut Recorder) -> R) -> Option<R> {
    RECORDER.with_borrow_mut(|recorder| recorder.as_mut().map(record))
}

impl Size {
    pub const ZERO: Self = Self::constant(0);
    pub const ONE: Self = Self::constant(1);

    pub const fn constant(value: i64) -> Self {
        Self { value, register: None }
    }

    /// The input with this `index`, whose value is `value` now.
    pub fn input(index: usize, value: i64) -> Self {
        Self { value, register: with_recorder(|recorder| recorder.push(Instruction::Input(index as u32))) }
    }

    /// Its value, for a decision or for kernel text. The plan then holds for this value only.
    pub fn specialize(self) -> i64 {
        self.compare(Operator::Equal, Self::constant(self.value));
        self.value
    }

    /// Its value now. Nothing that is cached may depend on it.
    pub fn peek(self) -> i64 {
        self.value
    }

    /// Makes it an output of the program that is being recorded.
    pub fn export(self) -> SizeIndex {
        let index = with_recorder(|recorder| {
            let register = recorder.get_register(self);
            recorder.outputs.push(register);
            recorder.outputs.len() - 1
        });
        SizeIndex(index.expect("sizes are exported during a recording") as u32)
    }

    fn apply(self, operator: Operator, other: Self) -> Self {
        use Operator::{Add, Divide, Max, Min, Multiply, Subtract};
        let value = operator.apply(self.value, other.value);
        let [left, right] = [self, other].map(|size| size.register.is_none().then_some(size.value));
        match (operator, left, right) {
            (_, Some(_), Some(_)) | (Multiply, Some(0), _) | (Multiply, _, Some(0)) => Self::constant(value),
            (Add | Subtract, _, Some(0)) | (Multiply | Divide, _, Some(1)) => self,
            (Add, Some(0), _) | (Multiply, Some(1), _) => other,
            (Subtract, ..) if self.register == other.register => Self::ZERO,
            (Min | Max, ..) if self.register == other.register => self,
            _ => {
                let register = with_recorder(|recorder| {
                    let (a, b) = (recorder.get_register(self), recorder.get_register(other));
                    recorder.push(Instruction::Apply(operator, a, b))
                });
                Self { value, register }
            }
        }
    }

    fn compare(self, operator: Operator, other: Self) -> bool {
        let outcome = operator.apply(self.value, other.value) == 1;
        if self.register != other.register {
            with_recorder(|recorder| {
                let (a, b) = (recorder.get_register(self), recorder.get_register(other));
                recorder.push(Instruction::Guard(operator, a, b, outcome));
            });
        }
        outcome
    }

    /// Unlike a comparison, this adds no guard. Nor do the functions below.
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.apply(Operator::Min, other.into())
    }

    pub fn max(self, other: impl Into<Self>) -> Self {
        self.apply(Operator::Max, other.into())
    }

    pub fn clamp(self, min: impl Into<Self>, max: impl Into<Self>) -> Self {
        self.max(min).min(max)
    }

    pub fn abs(self) -> Self {
        self.max(-self)
    }

    pub fn div_ceil(self, divisor: impl Into<Self>) -> Self {
        -(-self / divisor)
    }

    pub fn next_multiple_of(self, factor: impl Into<Self> + Copy) -> Self {
        self.div_ceil(factor) * factor
    }

    pub fn ilog2(self) -> Self {
        self.apply(Operator::Log2, Self::ZERO)
    }

    pub fn next_power_of_two(self) -> Self {
        Self::ONE << (self * 2 - 1).ilog2()
    }
}

macro_rules! conversions {
    ($($integer:ty)*) => {$(
        impl From<$integer> for Size {
            fn from(value: $integer) -> Self {
                Self::constant(i128::from(i64::MAX).min(value as i128) as i64)
            }
        }
    )*};
}
conversions!(i32 u32 i64 u64 usize);

macro_rules! operators {
    ($($trait:ident $method:ident = $operator:ident;)*) => {$(
        impl<T: Into<Self>> ops::$trait<T> for Size {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.apply(Operator::$operator, other.into())
            }
        }
    )*};
}
operators! { Add add = Add; Sub sub = Subtract; Mul mul = Multiply; Div div = Divide; Shl shl = ShiftLeft; }

/// The remainder of [`Div`](ops::Div), which rounds down.
impl<T: Into<Self>> ops::Rem<T> for Size {
    type Output = Self;

    fn rem(self, divisor: T) -> Self {
        let divisor = divisor.into();
        self - self / divisor * divisor
    }
}

impl ops::Neg for Size {
    type Output = Self;

    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

impl std::iter::Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::ZERO, |sum, size| sum + size)
    }
}

impl std::iter::Product for Size {
    fn product<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::ONE, |product, size| product * size)
    }
}

impl<T: Into<Self> + Copy> PartialEq<T> for Size {
    fn eq(&self, other: &T) -> bool {
        self.compare(Operator::Equal, (*other).into())
    }
}

impl Eq for Size {}

/// Each comparison adds just the guard that it needs: `a < b` does not tell `a == b` from `a > b`.
impl<T: Into<Self> + Copy> PartialOrd<T> for Size {
    fn partial_cmp(&self, other: &T) -> Option<Ordering> {
        Some(if self < other { Ordering::Less } else { (self > other).cmp(&false) })
    }

    fn lt(&self, other: &T) -> bool {
        self.compare(Operator::Less, (*other).into())
    }

    fn gt(&self, other: &T) -> bool {
        (*other).into().compare(Operator::Less, *self)
    }

    fn le(&self, other: &T) -> bool {
        !self.gt(other)
    }

    fn ge(&self, other: &T) -> bool {
        !self.lt(other)
    }
}

/// By its value now. A hash map guards the keys that it finds equal, but not those that it tells apart, so it may only
/// be used to share equal work.
impl Hash for Size {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.value.hash(state);
    }
}

impl fmt::Debug for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// Where an [exported](Size::export) size is among the outputs of its program.
#[derive(Clone, Copy)]
pub struct SizeIndex(u32);

/// The arithmetic and the guards of one planning, with the values of its last run.
pub struct SizeProgram {
    instructions: Vec<Instruction>,
    outputs: Vec<u32>,
    registers: Vec<i64>,
    /// The inputs of the last run, if it passed.
    inputs: Option<Vec<i64>>,
}

impl SizeProgram {
    /// Runs `plan`, which gets its sizes from [`Size::input`]. The result still has to be [run](Self::run).
    pub fn record<R>(plan: impl FnOnce() -> R) -> (R, Self) {
        let (instructions, registers, outputs) = Default::default();
        let outer = RECORDER.replace(Some(Recorder { instructions, registers, outputs }));
        let _restore = DropGuard::new(outer, |outer| RECORDER.set(outer));
        let result = plan();
        let Recorder { instructions, outputs, .. } = RECORDER.take().expect("nothing else ends a recording");
        (result, Self::remove_dead_code(instructions, outputs))
    }

    fn remove_dead_code(all: Vec<Instruction>, mut outputs: Vec<u32>) -> Self {
        let mut is_live: Vec<bool> =
            all.iter().map(|instruction| matches!(instruction, Instruction::Guard(..))).collect();
        outputs.iter().for_each(|&output| is_live[output as usize] = true);
        for (index, instruction) in all.iter().enumerate().rev() {
            if let (true, &(Instruction::Apply(_, a, b) | Instruction::Guard(_, a, b, _))) =
                (is_live[index], instruction)
            {
                (is_live[a as usize], is_live[b as usize]) = (true, true);
            }
        }
        let (mut instructions, mut new_registers) = (Vec::new(), Vec::with_capacity(all.len()));
        for (mut instruction, is_live) in all.into_iter().zip(is_live) {
            if let Instruction::Apply(_, a, b) | Instruction::Guard(_, a, b, _) = &mut instruction {
                (*a, *b) = (new_registers[*a as usize], new_registers[*b as usize]);
            }
            new_registers.push(instructions.len() as u32);
            instructions.extend(is_live.then_some(instruction));
        }
        outputs.iter_mut().for_each(|output| *output = new_registers[*output as usize]);
        Self { registers: vec![0; instructions.len()], instructions, outputs, inputs: None }
    }

    /// Whether its outputs are those for `inputs`.
    #[inline]
    pub fn has_run_on(&self, inputs: &[i64]) -> bool {
        self.inputs.as_deref() == Some(inputs)
    }

    /// Computes the outputs for `inputs`. Returns `false`, with no valid outputs, if a guard fails.
    pub fn run(&mut self, inputs: &[i64]) -> bool {
        let mut saved_inputs = self.inputs.take().unwrap_or_default();
        let registers = &mut self.registers[..];
        for (index, instruction) in self.instructions.iter().enumerate() {
            registers[index] = match *instruction {
                Instruction::Input(input) => inputs[input as usize],
                Instruction::Constant(value) => value,
                Instruction::Apply(operator, a, b) => operator.apply(registers[a as usize], registers[b as usize]),
                Instruction::Guard(operator, a, b, expected) => {
                    if operator.apply(registers[a as usize], registers[b as usize]) != i64::from(expected) {
                        return false;
                    }
                    continue;
                }
            };
        }
        inputs.clone_into(&mut saved_inputs);
        self.inputs = Some(saved_inputs);
        true
    }

    /// An output of the last run.
    #[inline]
    pub fn get(&self, index: SizeIndex) -> i64 {
        self.registers[self.outputs[index.0 as usize] as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_repeats_the_arithmetic_within_its_guards() {
        let (outputs, mut program) = SizeProgram::record(|| {
            let (len, width) = (Size::input(0, 1000), Size::input(1, 64));
            let _unused = len * len;
            assert!(len > 256 && width.next_power_of_two().specialize() == 64);
            [len.div_ceil(width), len.next_multiple_of(8), (-len) % 7].map(Size::export)
        });
        for (inputs, expected) in [([1000, 64], [16, 1000, 1]), ([257, 33], [8, 264, 2])] {
            assert!(program.run(&inputs) && program.has_run_on(&inputs));
            assert_eq!(outputs.map(|output| program.get(output)), expected);
        }
        assert!(!program.run(&[256, 64]) && !program.run(&[1000, 65]) && !program.has_run_on(&[257, 33]));
    }

    #[test]
    fn powers_of_two_are_rusts() {
        for value in [0u64, 1, 2, 3, 4, 5, 1023, 1024, 1025, 1 << 40] {
            assert_eq!(Size::from(value).next_power_of_two().peek() as u64, value.next_power_of_two());
        }
    }
}
