//! Sets of lanes.

use std::ops::Range;

use crate::program::{CHUNK, MAX_LANES};

pub const WORDS: usize = MAX_LANES / CHUNK;

/// A set of lanes, with a word for each chunk.
#[derive(Clone, Copy)]
pub struct Mask {
    words: [u32; WORDS],
    /// A bit for each word that is not empty (`occupied`), and for each word that is all ones (`full`).
    occupied: u32,
    full: u32,
}

/// One bit for each of a chunk of `bool`s.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn pack_bools(conditions: &[u32; CHUNK]) -> u32 {
    use std::arch::x86_64::{__m128i, _mm_movemask_epi8, _mm_packs_epi16, _mm_packs_epi32, _mm_slli_epi16};
    let halves: [[__m128i; 4]; 2] = bytemuck::cast(*conditions);
    // SAFETY: every x86-64 processor has SSE2.
    let half = |[a, b, c, d]: [__m128i; 4]| unsafe {
        _mm_movemask_epi8(_mm_slli_epi16::<7>(_mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d)))) as u32
    };
    half(halves[0]) | half(halves[1]) << 16
}

/// One bit for each of a chunk of `bool`s.
#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
pub fn pack_bools(conditions: &[u32; CHUNK]) -> u32 {
    conditions.iter().zip(0..).fold(0, |word, (&condition, lane)| word | (condition & 1) << lane)
}

/// The positions of the ones in a word.
#[inline]
pub fn iter_set_bits(mut word: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        position
    })
}

/// The runs of ones in a word.
#[inline]
fn iter_bit_runs(word: u32) -> impl Iterator<Item = Range<usize>> {
    let mut word = u64::from(word);
    std::iter::from_fn(move || {
        if word == 0 {
            return None;
        }
        let carried = word + word.isolate_lowest_one();
        let run = word.trailing_zeros() as usize..carried.trailing_zeros() as usize;
        word &= carried;
        Some(run)
    })
}

impl Mask {
    pub const EMPTY: Self = Self { words: [0; WORDS], occupied: 0, full: 0 };

    /// The first `lanes` lanes.
    pub fn from_lane_count(lanes: usize) -> Self {
        let (full_words, remainder) = (lanes / CHUNK, lanes % CHUNK);
        let low = |bits: usize| ((1u64 << bits) - 1) as u32;
        let mut words = [0; WORDS];
        words[..full_words].fill(u32::MAX);
        if remainder > 0 {
            words[full_words] = low(remainder);
        }
        Self { words, occupied: low(lanes.div_ceil(CHUNK)), full: low(full_words) }
    }

    #[inline(always)]
    fn from_words(word: impl Fn(usize) -> u32) -> Self {
        let words: [u32; WORDS] = std::array::from_fn(word);
        let summary = |pattern: u32| pack_bools(&std::array::from_fn(|chunk| (words[chunk] == pattern).into()));
        Self { words, occupied: !summary(0), full: summary(u32::MAX) }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.occupied == 0
    }

    #[inline]
    pub fn word(&self, chunk: usize) -> u32 {
        self.words[chunk]
    }

    #[inline]
    pub fn contains(&self, lane: usize) -> bool {
        self.words[lane / CHUNK] >> (lane % CHUNK) & 1 == 1
    }

    pub fn add(&mut self, other: &Self) {
        *self = Self::from_words(|chunk| self.words[chunk] | other.words[chunk]);
    }

    /// Removes the `selected` lanes, and returns those that were in the set.
    pub fn split_off(&mut self, selected: &[u32; WORDS]) -> Self {
        let taken = Self::from_words(|chunk| self.words[chunk] & selected[chunk]);
        *self = Self::from_words(|chunk| self.words[chunk] & !selected[chunk]);
        taken
    }

    /// The chunks that contain a lane of the set.
    #[inline]
    pub fn chunks(&self) -> impl Iterator<Item = usize> + use<> {
        iter_set_bits(self.occupied)
    }

    #[inline]
    pub fn chunk_count(&self) -> usize {
        self.occupied.count_ones() as usize
    }

    /// The occupied chunks as ranges. A gap of one chunk is included, since that costs less than starting a new range.
    #[inline]
    pub fn iter_chunk_ranges(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        iter_bit_runs(self.occupied | self.occupied << 1 & self.occupied >> 1)
    }

    #[inline]
    pub fn lanes(&self) -> impl Iterator<Item = usize> {
        self.chunks().flat_map(|chunk| iter_set_bits(self.words[chunk]).map(move |lane| chunk * CHUNK + lane))
    }

    /// Covers the set with ranges that are contiguous or lie within one chunk. The flag is true for a contiguous range.
    #[inline]
    pub fn iter_ranges(&self) -> impl Iterator<Item = (Range<usize>, bool)> {
        let full = iter_bit_runs(self.full).map(|chunks| (chunks.start * CHUNK..chunks.end * CHUNK, true));
        full.chain(iter_set_bits(self.occupied & !self.full).map(|chunk| {
            let word = self.words[chunk];
            let (start, end) = (word.trailing_zeros(), word.bit_width());
            let is_contiguous = (word >> start).trailing_ones() == end - start;
            (chunk * CHUNK + start as usize..chunk * CHUNK + end as usize, is_contiguous)
        }))
    }
}
