//! Choosing a device.

use std::fmt::Display;

use triga_core::{Device, Error, ErrorKind, Result};

use crate::backends::{BACKENDS, Backend};
use crate::listing::{AbsentBackend, DeviceEntry, DeviceList};
use crate::selector::{self, Pattern};

/// Opens the device that the selector in `TRIGA_DEVICE` names. If that is unset, opens the best GPU, or else the host.
///
/// ```
/// let device = triga::best()?;
/// println!("running on {}", device.info().name);
/// # Ok::<(), triga::Error>(())
/// ```
pub fn best() -> Result<Device> {
    open_from_environment(select)
}

/// Opens a device for one of several workers on a machine, such as MPI ranks, which are numbered from 0.
///
/// Workers are assigned round-robin to the [`best`] device and the others of its backend and type that `TRIGA_DEVICE`
/// allows. So no two workers share a GPU while another is free, although each GPU is listed once for every backend.
///
/// ```
/// let devices = [triga::best_for(0)?, triga::best_for(1)?];
/// assert_eq!(devices[0].info().backend, devices[1].info().backend);
/// # Ok::<(), triga::Error>(())
/// ```
pub fn best_for(worker: usize) -> Result<Device> {
    open_from_environment(|selector| Search::new(selector, &BACKENDS)?.assign_to_worker(worker)?.open())
}

fn open_from_environment(open: impl FnOnce(&str) -> Result<Device>) -> Result<Device> {
    match std::env::var_os("TRIGA_DEVICE") {
        Some(selector) => open(&selector.to_string_lossy())
            .map_err(|error| Error::new(error.kind(), format!("TRIGA_DEVICE: {error}"))),
        None => open(""),
    }
}

/// Opens the best device that matches a selector.
///
/// A selector is `backend:type:index`, and each part is optional. The backend is `cuda`, `opencl`, `wgpu` or `host`;
/// the type is `gpu`, `cpu` or `other`; the index counts the devices that match, best first, from 0. Commas separate
/// fallbacks. Case and spaces are ignored. If a device fails to open, the next match is tried.
///
/// Only the drivers that the search needs are loaded. Selecting a device that is open gives the same [`Device`].
///
/// ```
/// let device = triga::select("cuda:1, opencl:gpu, host")?;
/// assert_eq!(device, triga::select("CUDA:1, OpenCL:GPU, host")?);
/// # Ok::<(), triga::Error>(())
/// ```
///
/// # Errors
///
/// If the selector is malformed or matches nothing, with a message that lists the devices.
pub fn select(selector: &str) -> Result<Device> {
    Search::new(selector, &BACKENDS)?.open()
}

/// The devices that match the first fallback of a [selector](select) that has any match, best first and unopened.
///
/// ```
/// for entry in triga::find("gpu, cpu")? {
///     println!("{} is {}", entry.selector(), entry.info().name);
/// }
/// # Ok::<(), triga::Error>(())
/// ```
pub fn find(selector: &str) -> Result<Vec<&'static DeviceEntry>> {
    Search::new(selector, &BACKENDS)?.find_matches()
}

/// Loads every driver, and lists the devices, with the reason why a backend has none.
///
/// ```
/// println!("{}", triga::devices());
/// ```
pub fn devices() -> DeviceList {
    list_devices(&BACKENDS)
}

fn list_devices(backends: &'static [Backend]) -> DeviceList {
    let absent = |backend: &Backend| Some(AbsentBackend { backend: backend.name, reason: backend.entries().err()? });
    DeviceList {
        found: Pattern::default().matches(backends).collect(),
        absent: backends.iter().filter_map(absent).collect(),
    }
}

fn make_selection_error(kind: ErrorKind, problem: impl Display, backends: &'static [Backend]) -> Error {
    let list = list_devices(backends).to_string().replace('\n', "\n  ");
    Error::new(kind, format!("{problem}. This machine has:\n  {list}"))
}

/// A parsed selector, and the backends to match it against.
struct Search<'a> {
    selector: &'a str,
    patterns: Vec<Pattern>,
    backends: &'static [Backend],
}

impl<'a> Search<'a> {
    fn new(selector: &'a str, backends: &'static [Backend]) -> Result<Self> {
        let selector = selector.trim();
        let patterns = selector::parse(selector, backends).map_err(|problem| {
            make_selection_error(ErrorKind::Argument, format_args!("cannot select `{selector}`: {problem}"), backends)
        })?;
        Ok(Self { selector, patterns, backends })
    }

    fn open(&self) -> Result<Device> {
        let mut first_failure = None;
        for entry in self.patterns.iter().flat_map(|pattern| pattern.matches(self.backends)) {
            match entry.open() {
                Ok(device) => return Ok(device),
                Err(error) => first_failure = first_failure.or(Some((entry.selector(), error))),
            }
        }
        Err(match first_failure {
            Some((selector, error)) => Error::new(error.kind(), format!("cannot open {selector}: {error}")),
            None => self.make_no_match_error(),
        })
    }

    fn find_matches(&self) -> Result<Vec<&'static DeviceEntry>> {
        let mut matches = self.patterns.iter().map(|pattern| pattern.matches(self.backends).collect::<Vec<_>>());
        matches.find(|entries| !entries.is_empty()).ok_or_else(|| self.make_no_match_error())
    }

    fn assign_to_worker(&self, worker: usize) -> Result<&'static DeviceEntry> {
        let mut entries = self.find_matches()?;
        let best = entries[0].info();
        entries.retain(|entry| entry.info().backend == best.backend && entry.info().device_type == best.device_type);
        Ok(entries[worker % entries.len()])
    }

    /// If the first pattern names a backend with no devices, the error has the same kind as that backend's error.
    fn make_no_match_error(&self) -> Error {
        let reason = self.patterns[0].backend(self.backends).and_then(|backend| backend.entries().err());
        let kind = reason.map_or(ErrorKind::NoDevice, |reason| reason.kind());
        match self.selector {
            "" => make_selection_error(kind, "there is no device to run on", self.backends),
            selector => make_selection_error(kind, format_args!("no device matches `{selector}`"), self.backends),
        }
    }
}

#[cfg(test)]
mod tests {
    use triga_core::DeviceType::{self, Cpu, DiscreteGpu, IntegratedGpu};
    use triga_core::backend::{Adapter, Opened};
    use triga_core::{DeviceInfo, error};

    use super::*;

    struct FailingAdapter(DeviceInfo);

    impl Adapter for FailingAdapter {
        fn info(&self) -> &DeviceInfo {
            &self.0
        }

        fn open(&self) -> Result<Opened> {
            Err(error!(Driver, "{} is busy", self.0.name))
        }
    }

    fn create_adapters(backend: &'static str, devices: &[(&str, DeviceType)]) -> Result<Vec<Box<dyn Adapter>>> {
        let adapter = |&(name, device_type): &(&str, _)| -> Box<dyn Adapter> {
            Box::new(FailingAdapter(DeviceInfo { backend, device_type, name: name.into(), driver: "1.0".into() }))
        };
        Ok(devices.iter().map(adapter).collect())
    }

    static MACHINE: [Backend; 4] = [
        Backend::new("host", Some(|| create_adapters("host", &[("cores", Cpu)]))),
        Backend::new("cuda", Some(|| Err(error!(MissingDriver, "libcuda was not found")))),
        Backend::new(
            "opencl",
            Some(|| create_adapters("opencl", &[("pocl", Cpu), ("small", IntegratedGpu), ("large", DiscreteGpu)])),
        ),
        Backend::new("wgpu", None),
    ];

    fn find_names(selector: &str) -> Result<Vec<&'static str>> {
        Ok(Search::new(selector, &MACHINE)?.find_matches()?.into_iter().map(|entry| &*entry.info().name).collect())
    }

    #[test]
    fn gpus_come_first_regardless_of_driver_order() {
        assert_eq!(find_names("").unwrap(), ["large", "small", "cores", "pocl"]);
    }

    #[test]
    fn each_part_is_optional() {
        for (selector, expected) in [
            ("opencl", &["large", "small", "pocl"][..]),
            ("cpu", &["cores", "pocl"]),
            ("2", &["cores"]),
            ("opencl:cpu", &["pocl"]),
            ("opencl::1", &["small"]),
            (":cpu:1", &["pocl"]),
            (" OpenCL : GPU : 1\r\n", &["small"]),
            ("cuda, opencl:7, host, opencl", &["cores"]),
        ] {
            assert_eq!(find_names(selector).unwrap(), expected, "{selector:?}");
        }
        for entry in list_devices(&MACHINE) {
            assert_eq!(find_names(entry.selector()).unwrap(), [&entry.info().name]);
        }
    }

    #[test]
    fn workers_are_assigned_round_robin_to_the_best_devices_of_one_backend() {
        static NODE: [Backend; 2] = [
            Backend::new("cuda", Some(|| create_adapters("cuda", &[("a", DiscreteGpu), ("b", DiscreteGpu)]))),
            Backend::new(
                "opencl",
                Some(|| create_adapters("opencl", &[("a again", DiscreteGpu), ("small", IntegratedGpu)])),
            ),
        ];
        for (selector, expected) in [("", ["a", "b", "a"]), ("cuda:1", ["b"; 3]), ("cpu, opencl", ["a again"; 3])] {
            let search = Search::new(selector, &NODE).unwrap();
            assert_eq!(
                [0, 1, 2].map(|worker| &search.assign_to_worker(worker).unwrap().info().name),
                expected,
                "{selector:?}"
            );
        }
    }

    #[test]
    fn a_search_loads_only_the_drivers_that_it_needs() {
        static PANICKING_BACKENDS: [Backend; 2] = [
            Backend::new("host", Some(|| create_adapters("host", &[("cores", Cpu)]))),
            Backend::new("cuda", Some(|| panic!("the driver was loaded"))),
        ];
        for selector in ["host", "host, cuda", "cpu:0"] {
            assert_eq!(Search::new(selector, &PANICKING_BACKENDS).unwrap().find_matches().unwrap().len(), 1);
        }
    }

    #[test]
    fn errors_list_the_available_devices() {
        let error = |selector| Search::new(selector, &MACHINE).and_then(|search| search.open()).unwrap_err();
        let errors = ["cuda", "host:gpu", "cdua:0", "cuda:opencl", "gpu"].map(|text| format!("{:?}", error(text)));
        insta::assert_snapshot!(errors.join("\n\n"));
    }
}
