//! A card that is loaded through XRT's native API.

use std::sync::Arc;

use crate::backend::{Download, Payload, Refusal, Step};
use crate::error::Error;
use crate::launch::design::Design;
use crate::launch::xrt::{self, Context, DeviceName};
use crate::launch::{Calls, Raw, Target, XrtHandles, c_api};

/// The handles of XRT's native API, which are used through a launcher or through registers.
#[derive(Debug, Clone)]
pub struct Native {
    /// This goes before the designs, which hold the lease.
    device: Arc<xrt::Device>,
    pub(super) target: Target,
    /// The designs as the caller's table has opened them.
    pub(super) designs: Vec<Arc<Design>>,
}

impl Native {
    /// Opens the device, and as many of its designs as it has room for.
    pub(super) fn open(calls: &'static Calls, download: &Download) -> Result<Self, Refusal> {
        let device = DeviceName::of(download).open(calls)?;
        let room = download.device.npu().map_or(1, |npu| npu.most_contexts());
        let uses_c_api = calls.packet.is_none() && download.device.npu().is_none();
        let mut designs = Vec::new();
        for payload in &download.payloads {
            let design = design_on(&device, download, payload);
            if designs.len() < room {
                // The C API has contexts of its own, and would not get a unit that has one owner.
                let has_one_owner = design.binary.kernels.iter().any(xclbin::Kernel::is_exclusive);
                design.load(!(uses_c_api && has_one_owner)).map_err(|mut refusal| {
                    if let (Some(name), 2..) =
                        (design.binary.designs.first(), download.payloads.len())
                    {
                        refusal.message += &format!(": in the design `{name}`");
                    }
                    refusal
                })?;
            }
            designs.push(design);
        }
        let launched =
            if uses_c_api { vec![through_c_api(download, &designs[0])] } else { designs.clone() };
        Ok(Self { device, target: Target::new(launched), designs })
    }

    /// Returns the name of each unit's kernel, the name of the unit, and handles for it alone.
    pub(super) fn split(&self) -> Result<Vec<(String, String, Self)>, Error> {
        let binary = &self.designs[self.target.chosen()?].binary;
        let mut units = Vec::new();
        for kernel in binary.real_kernels().filter(|one| one.can_be_started()) {
            for unit in &kernel.layout {
                let handles = Self { target: self.target.of_unit(&unit.name), ..self.clone() };
                units.push((kernel.name.clone(), unit.name.clone(), handles));
            }
        }
        Ok(units)
    }

    /// Returns XRT's device, in the form that the table of calls keeps it.
    #[doc(hidden)]
    pub fn xrt_device(&self) -> Raw {
        self.device.raw()
    }

    /// Returns XRT's own handles for the chosen design, which stays open from now on.
    #[doc(hidden)]
    pub fn xrt_handles(&self) -> Result<XrtHandles, Error> {
        self.designs[self.target.chosen()?].handles()
    }
}

fn design_on(device: &Arc<xrt::Device>, download: &Download, payload: &Payload) -> Arc<Design> {
    let Payload { image, kernels } = payload;
    let uuid = image.binary.uuid.into_bytes();
    // Only an NPU's design is ever opened again, and an FPGA's bytes are too many to keep for nothing.
    let bytes = Arc::downgrade(&image.bytes);
    let kept = download.device.npu().map(|_| Arc::clone(&image.bytes));
    let (device, holds) = (Arc::clone(device), (download.lease.clone(), kept));
    Design::new(&download.device, &image.binary, kernels, holds, move || {
        let bytes =
            bytes.upgrade().ok_or_else(|| Refusal::new(Step::Download, 0, "its bytes are gone"))?;
        Context::open(&device, &bytes, uuid)
    })
}

/// Returns a design that opens the card a second time, through XRT's C API, once a launcher needs it. The
/// driver keeps the binary that it holds.
fn through_c_api(download: &Download, loaded: &Arc<Design>) -> Arc<Design> {
    let Payload { image, kernels } = &download.payloads[0];
    let (name, uuid) = (DeviceName::of(download), image.binary.uuid.into_bytes());
    let bytes = Arc::clone(&image.bytes);
    Design::new(&download.device, &image.binary, kernels, Arc::clone(loaded), move || {
        let calls = c_api::calls().map_err(|cause| Refusal::new(Step::Open, 0, cause))?;
        Context::open(&name.open(calls)?, &bytes, uuid)
    })
}
