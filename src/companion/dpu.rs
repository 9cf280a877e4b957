//! The DPU that models must fit. A binary does not hold its DPU's fingerprint, so that comes from
//! the build's `arch.json`, or from what `xdputil query` or `show_dpu` print on the board.

use std::collections::BTreeSet;
use std::path::Path;

use super::model::{Model, describe_dpu};
use crate::error::Error;
use crate::{input, limits, text};

/// The DPU that Vitis AI models are checked against.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Dpu {
    /// One for each kind of core. Some `arch.json` files give only a name.
    pub fingerprints: BTreeSet<u64>,
    /// The names of its architectures.
    pub targets: BTreeSet<String>,
    /// Where these facts come from, in words.
    origin: String,
}

pub(crate) fn is_arch_file(path: &Path) -> bool {
    text::file_name(path) == "arch.json"
}

/// A fingerprint is written in hex, and by `xdputil xmodel` in decimal.
fn number(word: &str) -> Option<u64> {
    let value = match word.to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        // In decimal a fingerprint has 17 digits or more.
        None if word.len() > 16 => word.parse(),
        None if word.len() >= 15 => u64::from_str_radix(word, 16),
        None => return None,
    };
    // A DPU that does not know its fingerprint gives 0.
    value.ok().filter(|&value| value != 0)
}

impl Dpu {
    /// Reads the value of `--dpu`, which is a fingerprint or a file that holds one.
    pub fn from_argument(argument: &Path) -> Result<Self, Error> {
        match number(argument.to_string_lossy().trim()) {
            Some(fingerprint) if !argument.exists() => Ok(Self {
                fingerprints: [fingerprint].into(),
                origin: "--dpu".into(),
                ..Self::default()
            }),
            _ => Self::from_bytes(argument, &input::read(argument, limits::INVENTORY)?),
        }
    }

    /// People paste these reports with their prompt, and some releases of `xdputil` print broken
    /// JSON. So the values are taken from the words that follow their keys.
    pub(crate) fn from_bytes(path: &Path, bytes: &[u8]) -> Result<Self, Error> {
        let text = text::decode(bytes).map_err(|cause| Error::input(path, cause))?;
        let mut dpu = Self { origin: text::path(path).into(), ..Self::default() };
        let mut key = "";
        for word in
            text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|w| !w.is_empty())
        {
            match key {
                "fingerprint" | "dpu_fingerprint" => dpu.fingerprints.extend(number(word)),
                "target" | "Arch" if word.starts_with("DPU") => {
                    dpu.targets.insert(word.into());
                }
                _ => {}
            }
            let count = dpu.fingerprints.len().max(dpu.targets.len());
            limits::MODEL_TARGETS.check(count).map_err(|exceeded| Error::input(path, exceeded))?;
            key = word;
        }
        if dpu.fingerprints.is_empty() && dpu.targets.is_empty() {
            return Err(Error::input(path, "it gives no DPU's fingerprint or target").with_fix(
                "use the arch.json of the DPU's build, or the saved output of `xdputil query`",
            ));
        }
        Ok(dpu)
    }

    /// Returns why the runtime would refuse a model on this DPU.
    pub(super) fn objection_to(&self, model: &Model) -> Option<String> {
        // A DPU that is not a stock one has its fingerprint appended to the stock name.
        let is_named = |target: &String| {
            self.targets.iter().any(|own| own == target || target.starts_with(&format!("{own}_")))
        };
        let fits = if self.fingerprints.is_empty() {
            model.targets.iter().all(is_named)
        } else {
            model.fingerprints.is_subset(&self.fingerprints)
        };
        (!fits).then(|| {
            format!(
                "the model is for {}, and the DPU of {} has {}",
                describe_dpu(&model.fingerprints, &model.targets),
                self.origin,
                describe_dpu(&self.fingerprints, &self.targets)
            )
        })
    }

    pub(super) fn how_to_compile(&self) -> String {
        let content = match (self.fingerprints.first(), self.targets.first()) {
            (Some(fingerprint), _) => format!(r#"{{"fingerprint": "{fingerprint:#x}"}}"#),
            (None, target) => format!(r#"{{"target": "{}"}}"#, target.map_or("", String::as_str)),
        };
        format!(
            "compile it again, as with `vai_c_xir --arch arch.json`, where that file holds {content}"
        )
    }
}
