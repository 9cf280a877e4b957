//! Checks this host's driver, XRT and OpenCL set-up.

mod leases;
mod vart;
mod xrt;

use nix::sys::resource::{Resource, getrlimit};
use serde::Serialize;

use crate::config::Config;
use crate::device::emulation::{Emulation, MODE_VARIABLE};
use crate::device::inventory::Inventory;
use crate::device::state::State;
use crate::device::trouble;
use crate::device::{Device, nodes, sysfs};
use crate::error::Problem;
use crate::job::confine;
use crate::{os, text};
use xclbin::Family;

/// The result of one check.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub(crate) struct Finding {
    /// `driver`, `device`, `emulation`, `opencl`, `icd`, `xilinx-xrt`, `xrt`, `vart`, `memlock`, `ban`, `leases` or `confine`.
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
        Err(Problem { path, message, fix, .. }) => {
            Finding { check, ok: false, message: Problem::new(path, message).to_string(), fix }
        }
    }
}

fn fault(message: impl std::fmt::Display, fix: impl AsRef<str>) -> Result<String, Problem> {
    Err(Problem::new("", message).fix(fix))
}

pub(crate) fn examine(config: &Config) -> Vec<Finding> {
    let devices = Inventory { devices: Inventory::hardware(config), ..Inventory::default() }
        .sorted_with_bans(config)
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
    } else if devices.is_empty() || devices.iter().any(|device| device.state != State::OwnDesign) {
        findings.extend(xrt::for_cards(if is_emulating { &[] } else { &devices }));
    }
    if let Some(board) = devices.iter().find(|device| device.is_zocl()) {
        findings.extend(vart::check(board, config).map(|result| finding("vart", result)));
    }
    if devices.iter().any(|device| device.family == Family::Npu) {
        findings.push(finding("memlock", locked_memory()));
    }
    let subjects: Vec<_> = devices.iter().map(Device::subject).collect();
    for place in config.lists.idle_bans(&subjects) {
        let message = format!(
            "the ban at {place} matches no Xilinx/AMD device here; compare it with `xclmatch devices --all`"
        );
        findings.push(finding("ban", Ok(message)));
    }
    if config.sysroot.is_none() {
        findings.push(finding("leases", leases::visibility()));
    }
    findings.push(finding("confine", confinement(config)));
    findings
}

fn driver(config: &Config, devices: &[Device]) -> Result<String, Problem> {
    let is_loaded = |name: &&str| sysfs::is_loaded(config.root(), name);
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
    } else if devices.iter().any(needs_xocl) && !loaded.contains(&"xocl") {
        fault(
            "the xocl driver is not loaded",
            "run `sudo modprobe xocl`; after a kernel upgrade, first `sudo dkms autoinstall`",
        )
    } else {
        Ok(format!(
            "{} found; loaded drivers: {}",
            text::count(devices.len(), "device"),
            if loaded.is_empty() { "none of XRT's".into() } else { loaded.join(", ") }
        ))
    }
}

fn needs_xocl(device: &Device) -> bool {
    device.is_xocl() && device.state != State::OwnDesign
}

fn condition(device: &Device) -> Result<String, Problem> {
    let title = format!("{} {}", device.id, device.shell_label());
    match (trouble::cause_and_fix(device, "the shell that you build for"), &device.banned) {
        (_, Some(banned)) => Ok(format!("{title}: {banned}")),
        (None, _) => Ok(format!("{title}: ready")),
        (Some((cause, _)), _) if device.state.is_busy() || device.state == State::OwnDesign => {
            Ok(format!("{title}: {cause}"))
        }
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
    match emulated.warnings.pop() {
        Some(problem) => Err(problem),
        None => Ok(format!("{mode}, with {}", text::count(emulated.devices.len(), "device"))),
    }
}

/// XRT locks a heap in memory for each process on an NPU.
fn locked_memory() -> Result<String, Problem> {
    const HEAP_MIB: u64 = 64;
    let mib = getrlimit(Resource::RLIMIT_MEMLOCK).map_or(0, |(soft, _)| soft >> 20);
    if mib >= HEAP_MIB || os::may_lock_any_memory() {
        return Ok(format!("a process may lock the {HEAP_MIB} MiB that XRT needs for an NPU"));
    }
    fault(
        format!("a process may lock {mib} MiB of memory, and XRT locks {HEAP_MIB} MiB for an NPU"),
        "add `* - memlock unlimited` to /etc/security/limits.conf and log in again; for a container, \
         give `--ulimit memlock=-1`",
    )
}

/// It is a fault where the config demands confinement, and where a plain `run` would stop without it.
fn confinement(config: &Config) -> Result<String, Problem> {
    let has_several_cards = nodes::of_reachable_cards(config.root()).len() > 1;
    match confine::probe() {
        Ok(()) if config.confine == Some(false) => {
            Ok("the config turns confinement off, and `run --confine` works here".into())
        }
        Ok(()) => Ok("`run` can confine its command here".into()),
        Err(problem) if config.confine.unwrap_or(has_several_cards) => Err(problem),
        Err(Problem { message, fix, .. }) => {
            Ok(format!("`run --confine` will fail: {message}; {}", fix.unwrap_or_default()))
        }
    }
}
