//! Checks this host's driver, XRT and OpenCL set-up.

mod xrt;

use serde::Serialize;

use crate::config::Config;
use crate::device::Device;
use crate::device::emulation::{Emulation, MODE_VARIABLE};
use crate::device::inventory::Inventory;
use crate::device::state::State;
use crate::error::Problem;
use crate::ids::Family;
use crate::job::confine;
use crate::text;

/// The result of one check.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub(crate) struct Finding {
    /// `driver`, `device`, `emulation`, `opencl`, `icd`, `xilinx-xrt`, `xrt` or `confine`.
    pub check: &'static str,
    /// Whether all is well.
    pub ok: bool,
    /// What was found.
    pub message: String,
    /// What to do about a fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

fn finding(check: &'static str, result: Result<String, Problem>) -> Finding {
    match result {
        Ok(message) => Finding { check, ok: true, message, fix: None },
        Err(Problem { path, message, fix }) => {
            Finding { check, ok: false, message: Problem::new(path, message).to_string(), fix }
        }
    }
}

fn fault(message: impl std::fmt::Display, fix: impl AsRef<str>) -> Result<String, Problem> {
    Err(Problem::new("", message).fix(fix))
}

pub(crate) fn examine(config: &Config) -> Vec<Finding> {
    let devices = Inventory { devices: Inventory::hardware(config), warnings: Vec::new() }
        .finished(config)
        .devices;
    let is_emulating = matches!(Emulation::selected(), Ok(Some(_)));
    let mut findings = Vec::new();
    if !(is_emulating && devices.is_empty()) {
        findings.push(finding("driver", driver(config, &devices)));
    }
    findings.extend(devices.iter().map(|device| finding("device", condition(device))));
    findings.push(finding("emulation", emulation(config, &devices)));
    if !devices.is_empty() && devices.iter().all(|device| device.family == Family::Npu) {
        findings.push(xrt::for_npus(config));
    } else {
        findings.extend(xrt::for_cards(if is_emulating { &[] } else { &devices }));
    }
    findings.push(finding("confine", confinement(config)));
    findings
}

fn driver(config: &Config, devices: &[Device]) -> Result<String, Problem> {
    let is_loaded = |name: &&str| {
        ["sys/module", "sys/bus/pci/drivers"]
            .iter()
            .any(|folder| config.root().join(folder).join(name).is_dir())
    };
    let loaded: Vec<&str> =
        ["xocl", "xclmgmt", "zocl", "amdxdna"].into_iter().filter(is_loaded).collect();
    if devices.is_empty() {
        let drivers = if loaded.is_empty() {
            "none of XRT's drivers is loaded".into()
        } else {
            format!("loaded: {}", loaded.join(", "))
        };
        fault(
            format!("no Xilinx/AMD device was found; {drivers}"),
            "look for the card with `lspci -d 10ee:`; on a machine without one, match with --cards or --shell",
        )
    } else if devices.iter().any(Device::is_xocl) && !loaded.contains(&"xocl") {
        fault(
            "the xocl driver is not loaded",
            "run `sudo modprobe xocl`; after a kernel upgrade, first `sudo dkms autoinstall`",
        )
    } else {
        Ok(format!(
            "{} found; loaded drivers: {}",
            text::count(devices.len(), "device"),
            loaded.join(", ")
        ))
    }
}

fn condition(device: &Device) -> Result<String, Problem> {
    let title = format!("{} {}", device.id, device.shell_label());
    match (device.trouble("the shell that you build for"), &device.banned) {
        (_, Some(banned)) => Ok(format!("{title}: {banned}")),
        (None, _) => Ok(format!("{title}: ready")),
        (Some((cause, _)), _) if device.state == State::InUse => Ok(format!("{title}: {cause}")),
        (Some((cause, fix)), _) => fault(format!("{title}: {cause}"), fix),
    }
}

fn emulation(config: &Config, hardware: &[Device]) -> Result<String, Problem> {
    let Some(mode) = Emulation::selected()? else {
        return Ok(format!("{MODE_VARIABLE} is not set"));
    };
    if !hardware.is_empty() {
        let hidden = text::count(hardware.len(), "real device");
        return fault(
            format!("{MODE_VARIABLE}={mode} hides {hidden} from XRT"),
            "unset it, unless you mean to emulate",
        );
    }
    let mut emulated = Inventory::host(config);
    emulated.warnings.pop().map_or_else(
        || Ok(format!("{mode}, with {}", text::count(emulated.devices.len(), "device"))),
        Err,
    )
}

/// It is a fault only where the config asks for it.
fn confinement(config: &Config) -> Result<String, Problem> {
    match confine::probe() {
        Ok(()) => Ok("`run --confine` works here".into()),
        Err(problem) if config.confine => Err(problem),
        Err(Problem { message, fix, .. }) => {
            Ok(format!("`run --confine` will fail: {message}; {}", fix.unwrap_or_default()))
        }
    }
}
