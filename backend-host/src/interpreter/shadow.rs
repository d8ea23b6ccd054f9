//! Shadow memory: the checker's access history for each word.

use triga_core::host_memory::{try_collect, try_reserve};

/// One access by one invocation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct AccessRecord {
    /// The flat workgroup index plus 1, or 0 for no access.
    pub workgroup: u32,
    pub local_index: u32,
    /// How many barriers the batch had passed.
    pub time: u32,
    pub site: u32,
}

impl AccessRecord {
    const NONE: Self = Self { workgroup: 0, local_index: 0, time: 0, site: 0 };

    #[inline(always)]
    pub fn is_recorded(self) -> bool {
        self.workgroup != 0
    }
}

const PAGE_WORDS: usize = 256;

/// `N` records for each word, allocated a page at a time.
struct Pages<const N: usize>(Vec<Option<Box<[[AccessRecord; N]]>>>);

impl<const N: usize> Pages<N> {
    #[inline(always)]
    fn get(&self, word: usize) -> [AccessRecord; N] {
        self.0
            .get(word / PAGE_WORDS)
            .and_then(Option::as_ref)
            .map_or([AccessRecord::NONE; N], |page| page[word % PAGE_WORDS])
    }

    #[inline(always)]
    fn get_mut(&mut self, word: usize) -> &mut [AccessRecord; N] {
        &mut self.0[word / PAGE_WORDS].as_mut().expect("the word has been reserved")[word % PAGE_WORDS]
    }

    #[inline(always)]
    fn reserve_word(&mut self, word: usize) -> triga_core::Result<()> {
        let page_count = self.0.len();
        if page_count <= word / PAGE_WORDS {
            try_reserve(&mut self.0, word / PAGE_WORDS + 1 - page_count)?;
            self.0.resize(word / PAGE_WORDS + 1, None);
        }
        if let page @ None = &mut self.0[word / PAGE_WORDS] {
            *page = Some(try_collect(std::iter::repeat_n([AccessRecord::NONE; N], PAGE_WORDS))?.into());
        }
        Ok(())
    }
}

/// An earlier access that nothing orders before the current one.
pub struct Conflict {
    pub earlier: AccessRecord,
    pub wrote: bool,
}

/// The last write of each word, and enough of its reads that a write that races with any read races with a recorded
/// one.
pub struct Shadow {
    writes: Pages<1>,
    reads: Pages<2>,
}

impl Shadow {
    pub fn new() -> Self {
        Self { writes: Pages(Vec::new()), reads: Pages(Vec::new()) }
    }

    #[inline(always)]
    pub fn last_write(&self, word: usize) -> AccessRecord {
        self.writes.get(word)[0]
    }

    /// Allocates the records for a read or a write of `word`, before the access is recorded.
    #[inline(always)]
    pub fn reserve_word(&mut self, word: usize, is_write: bool) -> triga_core::Result<()> {
        if is_write { self.writes.reserve_word(word) } else { self.reads.reserve_word(word) }
    }

    /// Records a write that cannot race.
    #[inline(always)]
    pub fn write_atomically(&mut self, word: usize, current: AccessRecord) {
        *self.writes.get_mut(word) = [current];
    }

    /// Records a write. `races` says whether an earlier access is unordered with it.
    #[inline(always)]
    pub fn write(
        &mut self,
        word: usize,
        current: AccessRecord,
        races: impl Fn(AccessRecord) -> bool,
    ) -> Result<(), Conflict> {
        let [last] = std::mem::replace(self.writes.get_mut(word), [current]);
        let [first, second] = self.reads.get(word);
        let conflict = [(last, true), (first, false), (second, false)].into_iter().find(|&(earlier, _)| races(earlier));
        conflict.map_or(Ok(()), |(earlier, wrote)| Err(Conflict { earlier, wrote }))
    }

    /// Records a read.
    #[inline(always)]
    pub fn read(
        &mut self,
        word: usize,
        current: AccessRecord,
        races: impl Fn(AccessRecord) -> bool,
    ) -> Result<(), Conflict> {
        let reads = self.reads.get_mut(word);
        let one_other_workgroup = reads[0].workgroup == reads[1].workgroup && reads[0].workgroup != current.workgroup;
        if let Some(slot) = reads.iter().position(|&read| !races(read)).or(one_other_workgroup.then_some(1)) {
            reads[slot] = current;
        }
        let earlier = self.last_write(word);
        if races(earlier) { Err(Conflict { earlier, wrote: true }) } else { Ok(()) }
    }
}
