//! Checks this host's driver, XRT and OpenCL set-up.

use std::time::Duration;

use serde::Serialize;

use crate::device::MODE_VARIABLE;
use crate::opencl::{platforms, setup};
use crate::{Config, Device, Emulation, Family, Inventory, Problem, State, text};

/// The result of one check.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub(crate) struct Finding {
    /// `driver`, `device`, `emulation`, `opencl`, `icd`, `xilinx-xrt` or `xrt`.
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
    // NPUs are not reached through OpenCL.
    if devices.is_empty() || devices.iter().any(|device| device.family != Family::Npu) {
        findings.extend(opencl(config, if is_emulating { &[] } else { &devices }));
    }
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

fn opencl(config: &Config, devices: &[Device]) -> Vec<Finding> {
    let registered = setup::registered();
    let origins = |icds: Vec<_>| {
        text::join(icds.iter().map(|icd: &crate::opencl::icd::Icd| text::path(&icd.origin)), ", ")
    };
    let mut findings = vec![
        finding("opencl", setup::loader().map(|()| "the OpenCL loader is installed".into())),
        finding("icd", registered.map(|icds| format!("XRT is registered in {}", origins(icds)))),
        finding(
            "xilinx-xrt",
            setup::core().map(|core| format!("XILINX_XRT leads to {}", text::path(&core))),
        ),
    ];
    let Ok(icds) = setup::check() else { return findings };
    let listing = || {
        icds.iter().try_for_each(setup::starts)?;
        let platforms = platforms::list(&icds, &config.policy, Duration::from_secs(30));
        if let Some(error) = platforms.iter().find_map(|platform| platform.error.as_ref()) {
            return fault(error, "install XRT again");
        }
        let listed: Vec<_> = platforms
            .iter()
            .flat_map(|platform| &platform.devices)
            .map(|device| device.address)
            .collect();
        let usable = devices
            .iter()
            .filter(|card| card.is_xocl() && matches!(card.state, State::Ready | State::InUse));
        match usable
            .filter(|card| !listed.contains(&card.address))
            .map(|card| &card.id)
            .collect::<Vec<_>>()
            .as_slice()
        {
            [] => Ok(format!("XRT starts, and lists {}", text::count(listed.len(), "device"))),
            missing => fault(
                format!("XRT does not list {}", text::some(missing, 8)),
                "check that XRT and its drivers are of one release, and that this process sees the cards' /sys and /dev",
            ),
        }
    };
    findings.push(finding("xrt", listing()));
    findings
}
