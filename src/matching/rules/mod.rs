//! The rules, one small function each, and the order in which they apply.

mod alveo;
mod file;
mod kind;
mod names;
mod npu;
mod state;

use super::closeness;
use super::findings::Findings;
use crate::catalog::Catalog;
use crate::device::Device;
use crate::ids::Family;
use crate::xclbin::{Binary, Target};

pub(super) struct Pair<'a> {
    pub binary: &'a Binary,
    pub device: &'a Device,
    pub catalog: &'a Catalog,
}

type Check = fn(&Pair, &mut Findings);

pub(super) fn apply(pair: &Pair, findings: &mut Findings) {
    let by_family: &[Check] = match pair.device.family {
        _ if pair.device.emulation.is_some() => &[names::emulated, kind::elf_machine],
        Family::Alveo => &[alveo::shell, alveo::part, alveo::signature, kind::elf_machine],
        Family::Aws => &[names::aws, alveo::aws_interfaces, alveo::part, alveo::signature],
        Family::Edge => &[names::edge, alveo::part, kind::elf_machine],
        Family::Npu => &[npu::columns, npu::generation],
        Family::Unknown => &[],
    };
    // A refusal at one stage makes the later ones beside the point.
    let stages: [&[Check]; 6] = [
        &[|pair, findings| file::format(pair.binary, findings)],
        &[kind::target],
        &[kind::family],
        &[|pair, findings| file::loadable(pair.binary, pair.device.family, findings)],
        by_family,
        &[state::usable, state::allowed],
    ];
    for checks in stages {
        if !findings.is_refused() {
            checks.iter().for_each(|check| check(pair, findings));
        }
    }
}

/// The rules that need no device.
pub(super) fn apply_alone(binary: &Binary, findings: &mut Findings) {
    file::format(binary, findings);
    if !findings.is_refused() {
        file::loadable(binary, binary.family, findings);
    }
}

impl Pair<'_> {
    fn built_for(&self) -> &str {
        super::built_for(self.binary, self.catalog)
    }

    /// The fix for a binary that was built for something else.
    fn rebuild(&self) -> String {
        let device = self.device;
        let listed = self.catalog.named(&device.name).and_then(|shell| shell.platform.as_ref());
        let link = match listed {
            Some(platform) => format!("link it with `v++ --platform {platform}`"),
            None if device.name.is_empty() => "link it for this device's platform".into(),
            None => format!("link it for the platform of {}", device.name),
        };
        let can_flash = device.family == Family::Alveo && self.binary.target == Target::Hw;
        if can_flash && closeness::same_board(self.binary, device) {
            format!("{link}, or flash the card with {}", self.built_for())
        } else {
            link
        }
    }
}
