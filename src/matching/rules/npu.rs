//! Rules for Ryzen AI NPUs.

use super::Pair;
use crate::matching::Rule;
use crate::matching::findings::Findings;

pub(super) fn columns(pair: &Pair, findings: &mut Findings) {
    let width = pair.binary.aie.map(|aie| aie.columns).filter(|&width| width > 0);
    match (width, pair.device.npu.map(|npu| npu.columns)) {
        (Some(width), Some(columns)) if width <= columns => {
            findings.prove(Rule::NpuColumns, || {
                format!("it takes {width} of the NPU's {columns} columns")
            });
        }
        (Some(width), Some(columns)) => findings.refuse(Rule::NpuColumns, || {
            (
                format!("it needs {width} columns, and the NPU has {columns}"),
                format!("compile it for at most {columns} columns"),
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
    let Some(npu) = pair.device.npu else { return };
    let (number, hw_gen) = (npu.generation, pair.binary.aie.and_then(|aie| aie.hw_gen));
    let expected = match number {
        1 => Some(3),
        4..=6 => Some(4),
        _ => None,
    };
    match hw_gen {
        Some(own) if hw_gen == expected => {
            findings
                .prove(Rule::NpuGeneration, || format!("its hw_gen {own} is that of npu{number}"));
        }
        // Published npu4 binaries lack the field or give npu1's value, so it cannot refuse.
        _ => findings.doubt(Rule::NpuGeneration, || {
            let show =
                |value: Option<u32>| value.map_or("not given".into(), |value| value.to_string());
            (
                format!(
                    "its hw_gen is {}, and that of npu{number} is {}",
                    show(hw_gen),
                    show(expected)
                ),
                format!("make sure that it was compiled for npu{number}"),
            )
        }),
    }
}
