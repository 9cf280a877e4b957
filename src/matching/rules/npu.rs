//! Rules for Ryzen AI NPUs.

use xclbin::{Architecture, Evidence, Format};

use super::Pair;
use crate::device::npu_setup;
use crate::matching::findings::Findings;
use crate::matching::{Rule, Verdict};
use crate::text::terms::FORCE;

/// The driver runs a full ELF only on firmware that can preempt, and npu1's cannot.
pub(super) fn full_elf(pair: &Pair, findings: &mut Findings) {
    if pair.binary.format == Format::FullElf
        && pair.device.npu().is_some_and(|npu| npu.generation == 1)
    {
        findings.refuse(Rule::NpuFullElf, || {
            (
                "it is a full ELF, and npu1 (Phoenix) cannot run one, since its firmware has no \
                 preemption; XRT says only err=-22"
                    .into(),
                "compile it for npu1 as an xclbin with its instructions; in mlir-aie, leave out \
                 --get-full-elf (--generate-full-elf before 1.4)"
                    .into(),
            )
        });
    } else if pair.binary.format == Format::FullElf
        && let Some(cause_and_fix) = npu_setup::too_old_for_full_elf(pair.device)
    {
        findings.object(Rule::NpuFullElf, Verdict::Blocked, || cause_and_fix);
    }
}

pub(super) fn columns(pair: &Pair, findings: &mut Findings) {
    let width = pair.binary.aie.map(|aie| aie.columns).filter(|&width| width > 0);
    match (width, pair.device.npu().map(|npu| npu.columns)) {
        (Some(5), Some(5)) => findings.doubt(Rule::NpuColumns, || {
            (
                "it needs all 5 columns of npu1, and some drivers offer only 4".into(),
                format!("compile it for 4 columns, or try it with {FORCE} while nothing else uses the NPU"),
            )
        }),
        (Some(width), Some(columns)) if width <= columns => {
            findings.prove(Rule::NpuColumns, || {
                format!("it takes {width} of the NPU's {columns} columns")
            });
        }
        (Some(width), Some(columns)) => findings.refuse(Rule::NpuColumns, || {
            (
                format!("it needs {width} columns, and the NPU has {columns}"),
                // Some drivers offer only 4 of the 5 columns of npu1.
                format!(
                    "compile it for at most {} columns",
                    if columns == 5 { 4 } else { columns }
                ),
            )
        }),
        (None, _) => findings.doubt(Rule::NpuColumns, || {
            (
                "it does not say how many columns it needs".into(),
                "build it with an AIE_PARTITION section".into(),
            )
        }),
        (Some(width), None) => findings.doubt(Rule::NpuColumns, || {
            (
                format!(
                    "it needs {width} columns, and {} is no model that xclmatch knows",
                    pair.device.shell_label()
                ),
                "compare with the topology that `xrt-smi examine` shows".into(),
            )
        }),
    }
}

pub(super) fn generation(pair: &Pair, findings: &mut Findings) {
    let (Some(npu), Some(aie)) = (pair.device.npu(), pair.binary.aie) else { return };
    let number = npu.generation;
    let sides = || format!("{}, and the device is npu{number}", aie.grounds());
    let compile = || (sides(), npu.how_to_compile());
    // A later instruction set may read as AIE2P.
    let may_be_later = aie.hw_gen.is_some_and(|hw_gen| hw_gen > 4);
    match (aie.generation, npu.architecture()) {
        (_, Some(_)) if aie.other_family.is_some() => findings.refuse(Rule::NpuGeneration, compile),
        (Some(own), Some(other)) if own != other => findings.refuse(Rule::NpuGeneration, compile),
        (None, Some(Architecture::Aie2)) if aie.evidence == Evidence::Geometry => {
            findings.refuse(Rule::NpuGeneration, compile);
        }
        (Some(_), Some(_)) if may_be_later => findings.doubt(Rule::NpuGeneration, || {
            (format!("{}; but its hw_gen is that of a later array", sides()), compile().1)
        }),
        (Some(_), Some(_)) => findings.prove(Rule::NpuGeneration, || aie.grounds()),
        _ => findings.doubt(Rule::NpuGeneration, || {
            (sides(), format!("if its source says that it is for npu{number}, use {FORCE}"))
        }),
    }
}
