//! Which kind of device a binary is for. No field says so; the evidence is weighed here.

use std::sync::Arc;

use crate::{Description, Family, Soc, Target};

pub(crate) fn assign(binary: &mut Description) {
    binary.family = family(binary);
    if binary.family == Family::Npu {
        // NPU binaries are made by editing a hardware emulation build of a `vadd` example, and
        // keep its mode, its part and its kernel.
        binary.target = Target::Hw;
        binary.part = None;
        for kernel in Arc::make_mut(&mut binary.kernels) {
            kernel.placeholder = kernel.name == "vadd" && kernel.kind == "pl";
        }
    } else {
        // The AI engines of a Versal are only a part of its design.
        binary.code_digest = None;
    }
}

fn family(binary: &Description) -> Family {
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
