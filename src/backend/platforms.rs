//! Every device of every installed OpenCL platform, each vendor asked in a process of its own.

use std::ffi::{c_char, c_void};
use std::path::PathBuf;
use std::time::Duration;
use std::{io, ptr};

use nix::libc;
use opencl3::device::{
    CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU,
};
use opencl3::platform::get_platforms;
use serde::{Deserialize, Serialize};

use super::helper::{self, HelperRequest};
use super::icd::{self, Icd};
use super::installation::Installation;
use super::start::{self, StartFault};
use super::{ClDevice, opencl};
use crate::config::Config;
use crate::config::lists::Subject;
use crate::error::Error;
use crate::os::helper::Helper;
use crate::pci::PciAddress;
use crate::text;

/// The name of XRT's platform.
const XILINX: &str = "Xilinx";

/// An OpenCL platform, or a vendor library that failed to give one.
#[derive(Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Platform {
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
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct OpenClDevice {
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
    /// Returns the types of its devices, such as `gpu`, each once.
    pub fn types(&self) -> Vec<&str> {
        [self.kind.as_str()].into_iter().chain(self.fpga.then_some("fpga")).collect()
    }
}

/// Returns the registered vendors, and XRT where it is installed without an `.icd` file.
fn vendors() -> Vec<Icd> {
    let mut icds = icd::installed();
    let xrt = Installation::find().opencl;
    if xrt.is_absolute() && !icds.iter().any(Icd::is_xrt) {
        icds.push(Icd { library: text::path(&xrt).into(), origin: xrt });
    }
    icds
}

/// Lists every OpenCL platform. Each vendor is asked in a helper of its own, and has `limit` to answer.
pub fn list_platforms(config: &Config, limit: Duration) -> Vec<Platform> {
    let icds = &vendors();
    let lists = &config.lists;
    let helpers: Vec<_> = icds.iter().map(ask).collect();
    let mut platforms = Vec::new();
    for (icd, helper) in icds.iter().zip(helpers) {
        let answer = match helper {
            Ok(mut helper) => {
                helper.receive(limit).unwrap_or_else(|failure| Err(failure.to_string()))
            }
            Err(error) => Err(unstarted(&StartFault::of_spawn(&error))),
        };
        let found: Vec<Platform> = answer.unwrap_or_else(|failure| vec![failed(icd, &failure)]);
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
            device.banned = lists.objection(&subject);
        }
    }
    platforms
}

/// Starts a helper that knows no vendor but this one.
fn ask(icd: &Icd) -> io::Result<Helper> {
    let mut command = helper::command(Vec::new());
    // The first is for ocl-icd, and the second for the Khronos loader.
    command.env("OCL_ICD_VENDORS", &icd.library).env("OCL_ICD_FILENAMES", &icd.library);
    if icd.is_xrt() {
        helper::bypass_loader(&mut command);
    }
    let mut helper = Helper::spawn(command)?;
    helper
        .send(&HelperRequest::ListPlatforms { library: icd.library.clone(), is_xrt: icd.is_xrt() });
    Ok(helper)
}

fn unstarted(fault: &StartFault) -> String {
    let Error { message, fix, .. } = fault.problem();
    format!("cannot be asked: {message}; {}", fix.unwrap_or_default())
}

fn failed(icd: &Icd, failure: &str) -> Platform {
    let name = if icd.is_xrt() { XILINX } else { text::file_name(&icd.origin) };
    let error = Some(format!("{} {failure}", icd.library));
    Platform { name: name.to_owned(), error, ..Platform::default() }
}

/// Does what the OpenCL loader does first with a vendor library, but says why it fails, where the
/// loader passes over the library without a word.
fn try_vendor(library: &str) -> Result<(), String> {
    const NO_PLATFORM: i32 = -1001;
    type Lookup = unsafe extern "C" fn(*const c_char) -> Option<ListPlatforms>;
    type ListPlatforms = unsafe extern "C" fn(u32, *mut *mut c_void, *mut u32) -> i32;
    let unloadable = |error| format!("cannot be loaded: {}", start::loader_message(&error));
    let library = start::load(library, library.as_ref(), libc::RTLD_LAZY).map_err(unloadable)?;
    // SAFETY: the two signatures are those of the cl_khr_icd extension.
    let code = unsafe {
        let lookup = library.get::<Lookup>("clGetExtensionFunctionAddress").map_err(unloadable)?;
        lookup(c"clIcdGetPlatformIDsKHR".as_ptr()).map(|list| list(0, ptr::null_mut(), &mut 0))
    };
    match code {
        None | Some(0 | NO_PLATFORM) => Ok(()),
        Some(code) => Err(format!("refused to list its platforms (OpenCL error {code})")),
    }
}

/// Lists the platforms of one vendor's library. This runs in the helper.
pub(super) fn query(library: &str, is_xrt: bool) -> Result<Vec<Platform>, String> {
    let platforms = if is_xrt {
        let started =
            start::in_this_process(&Installation::find()).map_err(|fault| unstarted(&fault))?;
        started.platform.into_iter().collect()
    } else {
        start::check_loader().map_err(|fault| unstarted(&fault))?;
        try_vendor(library)?;
        get_platforms().unwrap_or_default()
    };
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
        address: if platform == XILINX { opencl::address(device) } else { standard_address() },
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
