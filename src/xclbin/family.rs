//! Which kind of device a binary is for. No field says so; the evidence is weighed here.

use super::{Binary, Target};
use crate::ids::Family;
use crate::ids::edge::Soc;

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
    let has_processors = binary.part.as_deref().and_then(Soc::of_die).is_some();
    let has_npu_design = binary.aie.is_some() || binary.kernels.iter().any(|k| k.kind == "dpu");
    match binary.platform.family() {
        _ if binary.afi.is_some() => Family::Aws,
        Family::Npu if has_npu_design => Family::Npu,
        // Versal edge designs have partition metadata and AI engine partitions too.
        Family::Unknown | Family::Npu if has_processors => Family::Edge,
        Family::Unknown if has_npu_design => Family::Npu,
        Family::Unknown | Family::Npu if binary.identifies_its_shell() => Family::Alveo,
        Family::Npu => Family::Unknown,
        family => family,
    }
}
