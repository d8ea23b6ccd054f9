//! Plans by the structure of their graphs.

use rustc_hash::FxHashMap;
use triga_core::{Device, Kernel};

use super::device_state::with_device_state;
use super::plan::Plan;
use crate::ir::SizeProgram;

/// The plans that a device keeps.
const MAX_PLANS: usize = 2048;
/// The plans that it keeps for one structure. A lookup may try the guards of all of them.
const MAX_VARIANTS: usize = 128;

/// A plan for the graphs of one structure whose sizes pass its guards, with its kernels compiled.
pub struct CachedPlan {
    pub plan: Plan,
    pub kernels: Vec<Kernel>,
    pub sizes: SizeProgram,
    last_use: u64,
}

/// Evicts the least recently used plans.
#[derive(Default)]
pub struct PlanCache {
    /// The most recently used variant of each structure comes first.
    variants: FxHashMap<Box<[u64]>, Vec<CachedPlan>>,
    statistics: PlanStatistics,
    use_count: u64,
}

/// How often a device's expressions have been planned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlanStatistics {
    /// The plans that have been made since the device was opened.
    pub created: u64,
    /// The number of plans in the cache.
    pub cached: usize,
}

/// Counts the plans of `device`. Expressions that differ only in offsets, extents and scalars share a few plans.
pub fn plan_statistics(device: &Device) -> PlanStatistics {
    with_device_state(device, |state| state.plans.statistics)
}

impl PlanCache {
    /// The plan for `key`, whose size program has been run on `sizes`.
    #[inline]
    pub fn get(&mut self, key: &[u64], sizes: &[i64]) -> Option<&CachedPlan> {
        let variants = self.variants.get_mut(key)?;
        let index = match variants.iter().position(|variant| variant.sizes.has_run_on(sizes)) {
            Some(index) => index,
            None => variants.iter_mut().position(|variant| variant.sizes.run(sizes))?,
        };
        if index > 0 {
            variants[..=index].rotate_right(1);
        }
        self.use_count += 1;
        variants[0].last_use = self.use_count;
        Some(&variants[0])
    }

    pub fn insert(&mut self, key: Box<[u64]>, plan: Plan, kernels: Vec<Kernel>, sizes: SizeProgram) {
        if self.statistics.cached >= MAX_PLANS {
            self.evict();
        }
        let variants = self.variants.entry(key).or_default();
        if variants.len() == MAX_VARIANTS {
            variants.pop();
            self.statistics.cached -= 1;
        }
        self.use_count += 1;
        variants.insert(0, CachedPlan { plan, kernels, sizes, last_use: self.use_count });
        self.statistics.cached += 1;
        self.statistics.created += 1;
    }

    /// Evicts a quarter at a time, so that finding them is cheap for each.
    fn evict(&mut self) {
        let mut last_uses: Vec<u64> = self.variants.values().flatten().map(|variant| variant.last_use).collect();
        let (evicted, &mut oldest_kept, _) = last_uses.select_nth_unstable(MAX_PLANS / 4);
        self.statistics.cached -= evicted.len();
        self.variants.retain(|_, variants| {
            variants.retain(|variant| variant.last_use >= oldest_kept);
            !variants.is_empty()
        });
    }
}
