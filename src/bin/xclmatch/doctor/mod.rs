//! Checks this host's driver, XRT and OpenCL set-up.

mod leases;
mod vart;

use std::path::Path;

use serde::Serialize;
use xclbin::Family;
use xclmatch::device::{Emulation, MODE_VARIABLE, State, is_driver_loaded, nodes, npu_setup};
use xclmatch::{Config, Device, Error, Inventory, backend, text};

use crate::job::confine;

/// The result of one check.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub(crate) struct Finding {
    /// `driver`, `device`, `npu-host`, `emulation`, `opencl`, `icd`, `xilinx-xrt`, `xrt`, `vart`, `memlock`, `ban`, `leases` or `confine`.
    pub check: &'static str,
    /// Whether all is well.
    pub ok: bool,
    /// What was found.
    pub message: String,
    /// What to do about a fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

fn finding(check: &'static str, result: Result<String, Error>) -> Finding {
    match result {
        Ok(message) => Finding { check, ok: true, message: anonymous(&message), fix: None },
        Err(error) => Finding {
            check,
            ok: false,
            message: anonymous(&error.headline()),
            fix: error.fix().map(anonymous),
        },
    }
}

/// Writes `~` for every home folder, since people paste the findings into bug reports.
fn anonymous(words: &str) -> String {
    let own = std::env::var("HOME").ok().filter(|home| home.trim_matches('/').len() > 1);
    let words = own.map_or(words.into(), |home| {
        words.replace(&format!("{}/", home.trim_end_matches('/')), "~/")
    });
    let mut parts = words.split("/home/");
    let mut anonymous = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        anonymous += "~";
        anonymous += part.trim_start_matches(|c: char| !"/ ,;`".contains(c));
    }
    anonymous
}

fn fault(message: impl std::fmt::Display, fix: impl AsRef<str>) -> Result<String, Error> {
    Err(Error::setup(message).with_fix(fix))
}

pub(crate) fn examine(config: &Config) -> Vec<Finding> {
    let mut devices = Inventory::hardware(config);
    let is_npu = |device: &Device| device.family == Family::Npu;
    let mode = Emulation::selected();
    let is_emulating = !matches!(mode, Ok(None));
    let mut findings = Vec::new();
    if !(matches!(mode, Ok(Some(_))) && devices.is_empty()) {
        findings.push(finding("driver", driver(config, &devices)));
    }
    if devices.is_empty() && !is_emulating && npu_setup::should_have_npu(config.root()) {
        return findings;
    }
    // Only cards and boards are emulated, leased and confined.
    let has_only_npus = !devices.is_empty() && devices.iter().all(is_npu);
    findings.extend(devices.iter().map(|device| finding("device", condition(device))));
    for result in backend::examine_npus(&mut devices, config) {
        if !result.as_ref().is_ok_and(String::is_empty) {
            findings.push(finding("npu-host", result));
        }
    }
    if is_emulating || !has_only_npus {
        findings.push(finding("emulation", emulation(config, &devices)));
    }
    for (check, result) in backend::examine_xrt(&devices, config) {
        findings.push(finding(check, result));
    }
    if let Some(board) = devices.iter().find(|device| device.is_zocl()) {
        findings.extend(vart::check(board, config).map(|result| finding("vart", result)));
    }
    if devices.iter().any(is_npu) {
        findings.push(finding("memlock", npu_setup::locked_memory()));
    }
    for place in config.idle_bans(&devices) {
        let message = format!(
            "the ban at {place} matches no Xilinx/AMD device here; compare it with `xclmatch devices --all`"
        );
        findings.push(finding("ban", Ok(message)));
    }
    if has_only_npus {
        return findings;
    }
    if config.root() == Path::new("/") {
        findings.push(finding("leases", leases::visibility()));
    }
    findings.push(finding("confine", confinement(config)));
    findings
}

fn driver(config: &Config, devices: &[Device]) -> Result<String, Error> {
    let is_loaded = |name: &&str| is_driver_loaded(config.root(), name);
    let loaded: Vec<&str> =
        ["xocl", "xclmgmt", "zocl", "amdxdna"].into_iter().filter(is_loaded).collect();
    if devices.is_empty() {
        let lack = npu_setup::lack_of_devices(config.root());
        let drivers = if npu_setup::should_have_npu(config.root()) {
            String::new()
        } else if loaded.is_empty() {
            "; none of XRT's drivers is loaded".into()
        } else {
            format!("; loaded: {}", loaded.join(", "))
        };
        fault(format!("{}{drivers}", lack.message()), lack.fix().unwrap_or_default())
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
    device.is_xocl() && device.state != State::OwnDesign && device.other_driver.is_none()
}

fn condition(device: &Device) -> Result<String, Error> {
    let title = format!("{} {}", device.id, device.shell_label());
    match (device.trouble(), &device.banned) {
        (_, Some(banned)) => Ok(format!("{title}: {banned}")),
        (None, _) => Ok(format!("{title}: ready")),
        (Some(trouble), _) if device.state.is_busy() || device.state == State::OwnDesign => {
            Ok(format!("{title}: {}", trouble.message()))
        }
        (Some(trouble), _) => {
            fault(format!("{title}: {}", trouble.message()), trouble.fix().unwrap_or_default())
        }
    }
}

fn emulation(config: &Config, hardware: &[Device]) -> Result<String, Error> {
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

/// It is a fault where the config demands confinement, and where a plain `run` would stop without it.
fn confinement(config: &Config) -> Result<String, Error> {
    let has_several_cards = nodes::of_reachable_cards(config.root()).len() > 1;
    match confine::refusal()? {
        None if config.confine() == Some(false) => {
            Ok("the config turns confinement off, and `run --confine` works here".into())
        }
        None => Ok("`run` can confine its command here".into()),
        Some(problem) if config.confine().unwrap_or(has_several_cards) => Err(problem),
        Some(problem) => {
            let fix = problem.fix().unwrap_or_default();
            Ok(format!("`run --confine` will fail: {}; {fix}", problem.message()))
        }
    }
}
