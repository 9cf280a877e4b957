//! Rules about the kind of device: hardware or emulated, its family, its processor.

use xclbin::{Family, Processor, Target};

use super::Pair;
use crate::device::{Emulation, MODE_VARIABLE, State, trouble};
use crate::matching::Rule;
use crate::matching::findings::Findings;

pub(super) fn target(pair: &Pair, findings: &mut Findings) {
    let target = pair.binary.target;
    let fits = match pair.device.emulation {
        None => target == Target::Hw,
        Some(Emulation::SwEmu) => target == Target::SwEmu,
        Some(Emulation::HwEmu) => target == Target::HwEmu,
        Some(Emulation::Either) => target != Target::Hw,
    };
    if !fits {
        findings.refuse(Rule::Target, || {
            let (device, wanted) = match pair.device.emulation {
                None => ("real hardware".into(), "hw"),
                Some(Emulation::Either) => ("emulated".into(), "sw_emu"),
                Some(mode) => (format!("emulated in {mode} mode"), mode.as_str()),
            };
            let switch = match target {
                Target::Hw => format!("use a real card, with {MODE_VARIABLE} unset"),
                _ => format!("run it with {MODE_VARIABLE}={target}"),
            };
            (
                format!("built for target {target}, and the device is {device}"),
                format!("link it with `v++ --target {wanted}`, or {switch}"),
            )
        });
    }
}

pub(super) fn family(pair: &Pair, findings: &mut Findings) {
    if pair.device.state == State::OwnDesign {
        return findings
            .refuse(Rule::Family, || trouble::cause_and_fix(pair.device, "").unwrap_or_default());
    }
    let own = pair.binary.family;
    let other = pair.device.family;
    let sides = || {
        format!(
            "built for {} ({own}), and the device is {} ({other})",
            pair.built_for(),
            pair.device.shell_label()
        )
    };
    if pair.device.emulation.is_some() {
        // The platform name decides for emulated devices.
    } else if other == Family::Alveo && pair.has_matching_interfaces() {
        // Identifiers outrank what a name or a part suggests.
    } else if own == Family::Unknown || other == Family::Unknown {
        findings.doubt(Rule::Family, || {
            (format!("{}; nothing shows that they are of one family", sides()), pair.rebuild())
        });
    } else if own != other {
        findings.refuse(Rule::Family, || {
            (sides(), format!("use a device of the {own} family, or {}", pair.rebuild()))
        });
    }
}

pub(super) fn elf_machine(pair: &Pair, findings: &mut Findings) {
    let binary = pair.binary;
    let (what, processors) = match binary.target {
        Target::Hw => ("PS kernel", binary.ps_processors.as_slice()),
        Target::SwEmu => ("emulation code", binary.emulation_processor.as_slice()),
        // Hardware emulation runs PS kernels under a simulator of its own.
        Target::HwEmu => return,
    };
    // The processors on Alveo cards and on today's edge boards are all 64-bit Arm.
    let runs_on = pair.device.processor.unwrap_or(Processor::Aarch64);
    if let Some(foreign) = processors.iter().find(|&&processor| processor != runs_on) {
        findings.refuse(Rule::ElfMachine, || {
            (
                format!("its {what} is for {foreign}, and would run on {runs_on}"),
                format!("compile it for {runs_on}"),
            )
        });
    } else if binary.target == Target::SwEmu && processors.is_empty() {
        findings.doubt(Rule::ElfMachine, || {
            (
                format!("it holds no ELF to show that its {what} is for {runs_on}"),
                "link it again".into(),
            )
        });
    }
}
