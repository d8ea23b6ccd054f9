//! Seeded fuzzing of the text that Triga itself reads: WGSL, generics, formulas and device selectors.
//!
//! Each case runs under a memory limit and a timeout. `TRIGA_FUZZ_ROUNDS` multiplies the number of cases.

mod formulas;
mod growth;
mod runner;
mod selectors;
mod shaders;
mod text;
