//! The grammar of selectors: `backend:type:index`, with commas between fallbacks.

use triga_core::DeviceType;

use crate::backends::Backend;
use crate::listing::{DeviceEntry, PREFERENCE};

/// The name of `device_type` in selectors.
pub(crate) fn get_type_name(device_type: DeviceType) -> &'static str {
    match device_type {
        DeviceType::DiscreteGpu | DeviceType::IntegratedGpu => "gpu",
        DeviceType::Cpu => "cpu",
        DeviceType::Other => "other",
    }
}

/// One alternative of a selector. An omitted part matches anything.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pattern {
    backend: Option<&'static str>,
    type_name: Option<&'static str>,
    index: Option<usize>,
}

/// Parses `selector` into at least one alternative, or returns the syntax error.
pub(crate) fn parse(selector: &str, backends: &[Backend]) -> Result<Vec<Pattern>, String> {
    let text = selector.split_whitespace().collect::<String>().to_lowercase();
    let alternatives = text.split(',').filter(|alternative| !alternative.is_empty());
    let patterns = alternatives.map(|text| Pattern::parse(text, backends)).collect::<Result<Vec<_>, _>>()?;
    Ok(if patterns.is_empty() { vec![Pattern::default()] } else { patterns })
}

impl Pattern {
    fn parse(text: &str, backends: &[Backend]) -> Result<Self, String> {
        let names: Vec<_> = backends.iter().map(|backend| backend.name).collect();
        let mut pattern = Self::default();
        for part in text.split(':').filter(|part| !part.is_empty()) {
            let repeated = if let Some(&name) = names.iter().find(|&&name| name == part) {
                pattern.backend.replace(name).map(|_| "backends")
            } else if let Some(word) = PREFERENCE.map(get_type_name).into_iter().find(|&word| word == part) {
                pattern.type_name.replace(word).map(|_| "types")
            } else if let Ok(index) = part.parse() {
                pattern.index.replace(index).map(|_| "indices")
            } else {
                let names = names.join(", ");
                return Err(format!("`{part}` is not a backend ({names}), a type (gpu, cpu, other) or an index"));
            };
            if let Some(parts) = repeated {
                return Err(format!("`{text}` has two {parts}; put a comma between fallbacks"));
            }
        }
        Ok(pattern)
    }

    /// The backend that the pattern names, if any.
    pub fn backend(self, backends: &[Backend]) -> Option<&Backend> {
        backends.iter().find(|backend| Some(backend.name) == self.backend)
    }

    /// The devices that match, best first. A driver is loaded only when the iterator reaches its backend.
    pub fn matches(self, backends: &[Backend]) -> impl Iterator<Item = &DeviceEntry> {
        let of_type = move |device_type| {
            backends
                .iter()
                .filter(move |backend| self.backend.is_none_or(|name| name == backend.name))
                .flat_map(|backend| backend.entries().unwrap_or_default())
                .filter(move |entry| entry.info().device_type == device_type)
        };
        PREFERENCE
            .into_iter()
            .filter(move |&device_type| self.type_name.is_none_or(|word| word == get_type_name(device_type)))
            .flat_map(of_type)
            .skip(self.index.unwrap_or(0))
            .take(self.index.map_or(usize::MAX, |_| 1))
    }
}
