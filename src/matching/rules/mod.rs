//! The rules, one small function each, and the order in which they apply.

mod alveo;
mod edge;
mod file;
mod image;
mod kind;
mod names;
mod npu;
mod programming;
mod state;

use xclbin::{Family, Target};

use super::closeness;
use super::findings::Findings;
use crate::binary::Binary;
use crate::catalog::{Catalog, Shell};
use crate::device::Device;

pub(super) struct Pair<'a> {
    pub binary: &'a Binary,
    pub device: &'a Device,
    pub catalog: &'a Catalog,
}

type Check = fn(&Pair, &mut Findings);

pub(super) fn apply(pair: &Pair, findings: &mut Findings) {
    if pair.binary.is_pynq_memory_map() {
        return file::memory_map(findings);
    }
    let by_family: &[Check] = match pair.device.family {
        _ if pair.device.emulation.is_some() => &[names::emulated, kind::elf_machine],
        Family::Alveo => &[
            alveo::shell,
            alveo::part,
            image::programmed,
            image::kernels,
            programming::tables,
            programming::units,
            alveo::signature,
            kind::elf_machine,
        ],
        Family::Aws => &[
            names::aws,
            alveo::aws_interfaces,
            alveo::part,
            image::kernels,
            programming::units,
            alveo::signature,
        ],
        Family::Edge => &[edge::board, kind::elf_machine],
        Family::Npu => &[npu::columns, npu::generation],
        Family::Unknown => &[],
    };
    // A refusal at one stage makes the later ones beside the point.
    let stages: [&[Check]; 7] = [
        &[|pair, findings| file::format(pair.binary, findings)],
        &[kind::target],
        &[kind::family],
        &[|pair, findings| file::loadable(pair.binary, pair.device.family, findings)],
        &[npu::full_elf],
        by_family,
        &[state::usable, state::host_memory, state::allowed],
    ];
    for checks in stages {
        if findings.is_refused() {
            return;
        }
        for check in checks {
            check(pair, findings);
        }
    }
}

/// The rules that need no device.
pub(super) fn apply_alone(binary: &Binary, findings: &mut Findings) {
    file::format(binary, findings);
    if !findings.is_refused() {
        file::loadable(binary, binary.family, findings);
        if binary.family == Family::Alveo
            && binary.target == Target::Hw
            && !image::may_be_attested(binary)
        {
            image::whole(binary, None, findings);
            if image::takes_bit_files(binary, None) {
                programming::layout(binary, findings);
            }
        }
    }
}

/// Nothing is built for a base partition itself, so the fix names a shell that goes on it.
fn link_for_a_shell_on(base: Option<&Shell>, catalog: &Catalog) -> String {
    let shells = base.map(|base| catalog.shells_on(base)).unwrap_or_default();
    match shells.iter().find_map(|shell| Some((shell.platform.as_ref()?, &shell.name))) {
        Some((platform, shell)) => format!(
            "link it with `v++ --platform {platform}`, and program {shell} onto the card's base \
             with `sudo xbmgmt program --shell`"
        ),
        None => "program a shell partition onto the card's base with `sudo xbmgmt program \
                 --shell`, and link it for that partition's platform"
            .into(),
    }
}

impl Pair<'_> {
    fn names(&self) -> String {
        format!(
            "built for {}, and the device is {}",
            self.binary.platform,
            self.device.shell_label()
        )
    }

    /// `None` when either side has no name.
    fn same_name(&self) -> Option<bool> {
        let own = &self.binary.platform;
        let other = &self.device.name;
        (!own.is_empty() && !other.is_empty()).then(|| own == other)
    }

    fn built_for(&self) -> &str {
        super::built_for(self.binary, self.catalog)
    }

    /// Returns the installed package of the shell that the binary was built for.
    fn package(&self) -> Option<&str> {
        self.catalog.package_of(super::shell_of(self.binary, self.catalog)?)
    }

    fn has_matching_interfaces(&self) -> bool {
        let needed = &self.binary.interface_uuids;
        !needed.is_empty()
            && needed.iter().all(|uuid| self.device.card().interface_uuids.contains(uuid))
    }

    /// Returns the fix for a binary that was built for something else. It never names the platform
    /// that the binary was linked for, or the shell that the card has: one name may stand for
    /// several builds.
    fn rebuild(&self) -> String {
        let binary = self.binary;
        let device = self.device;
        if let Some(npu) = device.npu() {
            return npu.how_to_compile();
        }
        let base = device.bare_base(self.catalog);
        if base.is_some() || device.has_unknown_bare_base(self.catalog) {
            return link_for_a_shell_on(base, self.catalog);
        }
        let shell = device.shell(self.catalog);
        let platform = shell.and_then(|shell| shell.platform.as_ref());
        let named = self.catalog.named(&device.name);
        let is_namesake =
            [platform, named.and_then(|shell| shell.platform.as_ref()), Some(&device.name)]
                .contains(&Some(&binary.platform));
        let link = match platform {
            _ if device.name.is_empty() => "link it for this device's platform".into(),
            _ if is_namesake => "the names agree and the builds differ: install the development \
                package of the same release as the card's shell, and link against that"
                .into(),
            Some(platform) => format!("link it with `v++ --platform {platform}`"),
            None if device.family == Family::Npu => "compile it for the NPU".into(),
            None => format!("link it for the platform of {}", device.name),
        };
        let can_flash = device.family == Family::Alveo
            && binary.target == Target::Hw
            && closeness::same_board(binary, device)
            && !is_namesake
            && device.name != self.built_for().into();
        if !can_flash {
            return link;
        }
        let file = self.package().map(|file| format!(", which is installed as {file}"));
        format!("{link}, or flash the card with {}{}", self.built_for(), file.unwrap_or_default())
    }
}
