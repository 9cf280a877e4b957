//! Every device of every installed OpenCL platform, each vendor asked in a process of its own.

use std::path::PathBuf;
use std::time::Duration;

use opencl3::device::{
    CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU,
};
use opencl3::platform::get_platforms;
use serde::{Deserialize, Serialize};

use super::icd::{self, Icd};
use super::{ClDevice, XILINX, runtime, setup};
use crate::config::{Policy, Subject};
use crate::{PciAddress, os, text};

/// An OpenCL platform, or a vendor library that failed to give one.
#[derive(Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub(crate) struct Platform {
    /// Its name; where it failed, that of its `.icd` file.
    pub name: String,
    /// Its version string.
    pub version: String,
    /// The `.icd` file that registers it.
    #[serde(serialize_with = "text::serialize_path")]
    pub icd: PathBuf,
    /// Why it could not be listed.
    pub error: Option<String>,
    /// Its devices.
    pub devices: Vec<OpenClDevice>,
}

/// A device as OpenCL describes it.
#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub(crate) struct OpenClDevice {
    /// Its name.
    pub name: String,
    /// Its vendor.
    pub vendor: String,
    /// `cpu`, `gpu`, `accelerator` or `custom`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Whether it is an FPGA.
    pub fpga: bool,
    /// Its PCI address, where the vendor tells.
    pub address: Option<PciAddress>,
    /// Its compute units.
    pub units: u32,
    /// Its highest clock in MHz.
    pub clock: u32,
    /// Its native vector width for `float`.
    pub native_vector_width_float: u32,
    /// Its global memory in bytes.
    pub max_memory: u64,
    /// Its largest allocation in bytes.
    pub max_memory_alloc_size: u64,
    /// Its local memory in bytes.
    pub local_memory: u64,
    /// Its largest constant buffer in bytes.
    pub const_memory: u64,
    /// Which config line keeps it from being used.
    pub banned: Option<String>,
}

impl OpenClDevice {
    pub(crate) fn types(&self) -> Vec<&str> {
        [self.kind.as_str()].into_iter().chain(self.fpga.then_some("fpga")).collect()
    }
}

/// Asks all of `icds` at once, and gives each `limit` to answer.
pub(crate) fn list(icds: &[Icd], policy: &Policy, limit: Duration) -> Vec<Platform> {
    let children: Vec<_> =
        icds.iter().map(|icd| icd::isolate(std::slice::from_ref(icd), || query(icd))).collect();
    let mut platforms = Vec::new();
    for (icd, child) in icds.iter().zip(children) {
        let child = child.map_err(|error| format!("cannot be asked: {error}"));
        let answer = child.and_then(|(child, _vendors)| child.finish(limit).explained());
        let found = answer.and_then(|found| found).unwrap_or_else(|fate| vec![failed(icd, &fate)]);
        platforms.extend(
            found.into_iter().map(|platform| Platform { icd: icd.origin.clone(), ..platform }),
        );
    }
    for Platform { name: platform, devices, .. } in &mut platforms {
        for device in devices {
            // Cards are banned by the same words here as when they are read from sysfs.
            let vendor = if platform == XILINX { "Xilinx AMD" } else { &device.vendor };
            let subject = Subject {
                platform,
                name: &device.name,
                vendor,
                types: &device.types(),
                address: device.address,
            };
            device.banned = policy.objection(&subject);
        }
    }
    platforms
}

fn failed(icd: &Icd, fate: &str) -> Platform {
    let fault = setup::core().err().filter(|_| icd.is_xrt());
    let cause =
        fault.map(|fault| format!(": {}; {}", fault.message, fault.fix.unwrap_or_default()));
    let error = format!("{} {fate}{}", icd.library, cause.unwrap_or_default());
    let name = if icd.is_xrt() { XILINX } else { os::file_name(&icd.origin) };
    Platform { name: name.to_owned(), error: Some(error), ..Platform::default() }
}

fn query(icd: &Icd) -> Result<Vec<Platform>, String> {
    setup::loader().map_err(|problem| format!("cannot be asked: {}", problem.message))?;
    setup::start(&icd.library)?;
    let platforms = get_platforms().unwrap_or_default();
    let describe = |platform: opencl3::platform::Platform| {
        let name = platform.name().unwrap_or_default();
        let (ids, error) = match platform.get_devices(CL_DEVICE_TYPE_ALL) {
            Ok(ids) => (ids, None),
            Err(error) => (Vec::new(), Some(format!("listing its devices gave {error}"))),
        };
        let devices = ids.into_iter().map(|id| device(ClDevice::new(id), &name)).collect();
        Platform {
            name,
            version: platform.version().unwrap_or_default(),
            error,
            devices,
            ..Platform::default()
        }
    };
    Ok(platforms.into_iter().map(describe).collect())
}

fn device(device: ClDevice, platform: &str) -> OpenClDevice {
    let bits = device.dev_type().unwrap_or(0);
    let kinds = [
        (CL_DEVICE_TYPE_CPU, "cpu"),
        (CL_DEVICE_TYPE_GPU, "gpu"),
        (CL_DEVICE_TYPE_ACCELERATOR, "accelerator"),
    ];
    let kind = kinds.iter().find(|(bit, _)| bits & bit != 0).map_or("custom", |(_, kind)| kind);
    let standard_address = || {
        device.extensions().ok().filter(|list| list.contains("cl_khr_pci_bus_info"))?;
        let bus = device.pcibusinfokhr_intel().ok()?;
        format!(
            "{:x}:{:x}:{:x}.{:x}",
            bus.pci_domain, bus.pci_bus, bus.pci_device, bus.pci_function
        )
        .parse()
        .ok()
    };
    OpenClDevice {
        name: device.name().unwrap_or_default(),
        vendor: device.vendor().unwrap_or_default(),
        kind: kind.into(),
        fpga: platform == XILINX || platform.contains("FPGA"),
        address: if platform == XILINX { runtime::address(device) } else { standard_address() },
        units: device.max_compute_units().unwrap_or(0),
        clock: device.max_clock_frequency().unwrap_or(0),
        native_vector_width_float: device.native_vector_width_float().unwrap_or(0),
        max_memory: device.global_mem_size().unwrap_or(0),
        max_memory_alloc_size: device.max_mem_alloc_size().unwrap_or(0),
        local_memory: device.local_mem_size().unwrap_or(0),
        const_memory: device.max_constant_buffer_size().unwrap_or(0),
        banned: None,
    }
}
