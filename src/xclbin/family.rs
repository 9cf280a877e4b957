//! Which kind of device a binary is for. No field says so; the evidence is weighed here.

use super::{Binary, Target};
use crate::ids::Family;

pub(super) fn assign(binary: &mut Binary) {
    binary.family = family(binary);
    if binary.family == Family::Npu {
        // NPU binaries are made by editing a hardware emulation build of a `vadd` example, and
        // keep its mode, its part and its kernel.
        binary.target = Target::Hw;
        binary.part = None;
        for kernel in &mut binary.kernels {
            kernel.placeholder = kernel.name == "vadd" && kernel.kind == "pl";
        }
    }
}

fn family(binary: &Binary) -> Family {
    let part_is = |prefixes: &[&str]| {
        binary.part.as_ref().is_some_and(|part| prefixes.iter().any(|p| part.starts_with(p)))
    };
    let has_shell_identifier = binary.rom_timestamp != 0 || !binary.interface_uuids.is_empty();
    match binary.platform.family() {
        _ if binary.afi.is_some() => Family::Aws,
        Family::Unknown | Family::Npu if binary.aie.is_some() => Family::Npu,
        Family::Unknown | Family::Npu if binary.kernels.iter().any(|k| k.kind == "dpu") => {
            Family::Npu
        }
        Family::Unknown | Family::Npu if part_is(&["xczu", "xc7z", "xck2"]) => Family::Edge,
        Family::Unknown | Family::Npu if has_shell_identifier => Family::Alveo,
        Family::Npu => Family::Unknown,
        family => family,
    }
}
