//! Checks, and the groups that they are declared in.

use std::sync::Arc;

use triga::DeviceInfo;

use crate::{Context, Need, Outcome};

/// A property that must hold on a device.
#[derive(Clone)]
pub struct Check {
    /// The name of the check's group.
    pub group: &'static str,
    /// The check's name within the group.
    pub name: String,
    /// Whether the check runs only with [`Options::thorough`](crate::Options::thorough).
    pub is_thorough: bool,
    /// Whether the check must run exclusively, with no concurrent checks.
    pub is_alone: bool,
    pub(super) reruns_profiled: bool,
    pub(super) needs: Vec<Need>,
    known_faults: Vec<KnownFault>,
    pub(super) body: Arc<dyn Fn(&Context) -> Outcome + Send + Sync>,
}

#[derive(Clone)]
pub(super) struct KnownFault {
    device: &'static str,
    pub expected_message: &'static str,
    pub reason: &'static str,
}

impl Check {
    /// `group::name`.
    pub fn path(&self) -> String {
        format!("{}::{}", self.group, self.name)
    }

    /// Skips the check on devices that lack `need`.
    pub fn needs(&mut self, need: impl Into<Need>) -> &mut Self {
        self.needs.push(need.into());
        self
    }

    /// Excludes the check from runs that are not thorough.
    pub fn thorough(&mut self) -> &mut Self {
        self.is_thorough = true;
        self
    }

    /// Runs the check exclusively, because it measures time or allocates much memory.
    pub fn alone(&mut self) -> &mut Self {
        self.is_alone = true;
        self
    }

    /// Expects a failure that contains `expected_message` on devices whose backend, name or driver contains `device`,
    /// ignoring case. Any other outcome on such a device fails: another message, a panic, a timeout, and also a pass,
    /// so that the list of known faults stays current.
    ///
    /// # Panics
    ///
    /// If `expected_message` is empty.
    pub fn known_fault(
        &mut self,
        device: &'static str,
        expected_message: &'static str,
        reason: &'static str,
    ) -> &mut Self {
        assert!(!expected_message.is_empty(), "{}: an empty `expected_message` would match any failure", self.path());
        self.known_faults.push(KnownFault { device, expected_message, reason });
        self
    }

    /// Returns the known faults that apply to the device that `info` describes.
    pub(super) fn find_known_faults(&self, info: &DeviceInfo) -> Vec<&KnownFault> {
        let description = format!("{} {} {}", info.backend, info.name, info.driver).to_lowercase();
        self.known_faults.iter().filter(|fault| description.contains(&fault.device.to_lowercase())).collect()
    }
}

/// Checks on one topic.
///
/// ```
/// use triga_conformance::prelude::*;
///
/// fn subgroups_fit_in_a_workgroup(cx: &Context) -> Outcome {
///     let Capabilities { subgroup_size, limits, .. } = *cx.capabilities();
///     verify!(subgroup_size <= Some(limits.workgroup_invocations), "subgroups of {subgroup_size:?}");
///     Ok(())
/// }
///
/// let group = Group::new("limits", |group| {
///     group.add(subgroups_fit_in_a_workgroup).needs(Need::SUBGROUPS);
/// });
/// assert_eq!(group.into_iter().next().unwrap().path(), "limits::subgroups_fit_in_a_workgroup");
/// ```
pub struct Group {
    name: &'static str,
    checks: Vec<Check>,
}

impl Group {
    /// Creates a group of the checks that `declare` adds.
    pub fn new(name: &'static str, declare: impl FnOnce(&mut Self)) -> Self {
        let mut group = Self { name, checks: Vec::new() };
        declare(&mut group);
        group
    }

    /// Creates a group whose checks each run a second time under the profiler, and must read the same values.
    pub fn new_with_profiled_rerun(name: &'static str, declare: impl FnOnce(&mut Self)) -> Self {
        let mut group = Self::new(name, declare);
        group.checks.iter_mut().for_each(|check| check.reruns_profiled = true);
        group
    }

    /// Adds a check that is named after its function.
    pub fn add<F: Fn(&Context) -> Outcome + Send + Sync + 'static>(&mut self, body: F) -> &mut Check {
        self.push(strip_module_paths(std::any::type_name::<F>()), Arc::new(body))
    }

    /// Adds a check named `name`.
    pub fn add_as(
        &mut self,
        name: impl Into<String>,
        body: impl Fn(&Context) -> Outcome + Send + Sync + 'static,
    ) -> &mut Check {
        self.push(name.into(), Arc::new(body))
    }

    fn push(&mut self, name: String, body: Arc<dyn Fn(&Context) -> Outcome + Send + Sync>) -> &mut Check {
        assert!(self.checks.iter().all(|check| check.name != name), "duplicate check name {}::{name}", self.name);
        self.checks.push_mut(Check {
            group: self.name,
            name,
            is_thorough: false,
            is_alone: false,
            reruns_profiled: false,
            needs: Vec::new(),
            known_faults: Vec::new(),
            body,
        })
    }
}

impl IntoIterator for Group {
    type Item = Check;
    type IntoIter = std::vec::IntoIter<Check>;

    fn into_iter(self) -> Self::IntoIter {
        self.checks.into_iter()
    }
}

/// Turns `a::sums<b::Complex<f32>>` into `sums<Complex<f32>>`.
fn strip_module_paths(type_name: &str) -> String {
    type_name.split_inclusive(['<', ',']).filter_map(|part| part.trim().rsplit("::").next()).collect()
}
