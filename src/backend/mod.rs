//! What talks to XRT: OpenCL in this process or in a helper, or the host's own native calls.
//!
//! XRT is loaded at run time. Only OpenCL 1.2 entry points are used, since it crashes on some
//! later ones.

pub(crate) mod cause;
mod health;
pub(crate) mod helper;
pub(crate) mod icd;
pub(crate) mod installation;
mod legacy_context;
pub(crate) mod native;
mod npu_contexts;
pub(crate) mod opencl;
pub(crate) mod order;
mod parallel;
pub(crate) mod partition;
pub(crate) mod platforms;
pub(crate) mod releasing;
pub(crate) mod serve;
pub(crate) mod start;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use nix::libc;
use serde::{Deserialize, Serialize};

pub(crate) use self::health::examine_npu_plugin;
pub use self::health::{examine_npus, examine_xrt};
pub use self::helper::{Downloading, XrtHelper};
pub(crate) use self::parallel::Risk;
pub use self::platforms::{OpenClDevice, Platform, list_platforms};
pub use self::serve::serve_if_asked;
use self::start::StartFault;
use crate::binary::Binary;
use crate::device::Device;
use crate::lease::Lease;
use crate::os::helper::HelperFailure;
use crate::os::sealed::Sealed;
use crate::os::shortage::Shortage;
use crate::pci::PciAddress;

pub(crate) use opencl3::context::Context as ClContext;
pub(crate) use opencl3::device::Device as ClDevice;
pub(crate) use opencl3::kernel::Kernel as ClKernel;
pub(crate) use opencl3::program::Program as ClProgram;

/// A way of getting checked bytes onto devices.
pub(crate) trait Backend {
    /// What a programmed device is used through.
    type Handles;

    /// Does all the downloads at once, and gives up on those that take longer than `limit`.
    fn program(
        &self,
        downloads: Vec<Download>,
        limit: Duration,
    ) -> Result<Vec<Result<Self::Handles, Fault>>, StartFault>;

    /// Returns the handles of a device that needs no call into XRT to be ready for this binary.
    fn without_xrt(&self, _device: &Device, _binary: &Binary) -> Option<Self::Handles> {
        None
    }
}

/// A leased device, and the checked bytes that it is to get.
#[derive(Debug)]
pub struct Download {
    pub(crate) device: Device,
    pub(crate) index: usize,
    /// There is always one. Only an NPU gets more, one for each design that is wanted.
    pub(crate) payloads: Vec<Payload>,
    pub(crate) risk: Risk,
    /// A download that was given up on keeps its card leased for as long as it hangs.
    pub(crate) lease: Option<Arc<Lease>>,
}

/// A sealed copy of a binary, and the description of those very bytes.
#[derive(Debug, Clone)]
pub(crate) struct Image {
    pub bytes: Arc<Sealed>,
    pub binary: Binary,
}

/// A binary for a device, with the wanted kernels that XRT is to open.
#[derive(Debug, Clone)]
pub(crate) struct Payload {
    pub image: Image,
    pub kernels: Vec<String>,
}

/// How a device is found among XRT's.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum Place {
    Card(PciAddress),
    Board { index: usize },
}

impl Download {
    fn place(&self) -> Place {
        self.device.address.map_or(Place::Board { index: self.index }, Place::Card)
    }

    /// Returns the device. Open it by its `address` where it has one.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// XRT's index for a device that has no address: an edge board or an emulated one.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Returns the binary, exactly as it was checked. For an NPU it may be a full ELF.
    pub fn bytes(&self) -> &[u8] {
        self.payloads[0].image.bytes.bytes()
    }

    /// Returns a path that reads as those bytes in this process, while the download lasts.
    pub fn path(&self) -> PathBuf {
        self.payloads[0].image.bytes.path().into()
    }

    /// Returns the wanted kernels that the binary holds, less the free-running and user-managed ones,
    /// which XRT does not open.
    pub fn kernels(&self) -> &[String] {
        &self.payloads[0].kernels
    }
}

/// What XRT was asked to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Step {
    /// Open the device.
    Open,
    /// Load the binary, or create a hardware context for it.
    Download,
    /// Create a kernel.
    Kernel,
}

/// A call into XRT that failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub(crate) step: Step,
    pub(crate) errno: i32,
    pub(crate) message: String,
}

impl Refusal {
    /// `errno` is the driver's error with either sign, or 0. `message` is XRT's own, and may be empty.
    /// On an NPU, `ENOPKG`, which no driver gives, says that XRT is too old for the binary, and
    /// `message` is then the fix.
    pub fn new(step: Step, errno: i32, message: impl Into<String>) -> Self {
        Self { step, errno: errno.saturating_abs(), message: message.into() }
    }

    /// Returns true if an NPU might take the design once another context has ended. Linux's driver gives
    /// `EINVAL` for that, as for much else.
    pub(crate) fn may_lack_room_on_npu(&self) -> bool {
        self.step == Step::Download
            && matches!(self.errno, libc::EINVAL | libc::ENODEV | libc::ENOENT | libc::EBUSY)
    }
}

/// Why a backend did not program a device.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Fault {
    Refused(Refusal),
    Unlisted,
    /// XRT's list of cards is not the one that sysfs shows now.
    StaleList,
    TimedOut(Duration),
    Died(HelperFailure),
    Short(Shortage),
    /// The binary has failed on as many cards as it may, so this one was left as it is.
    Spared,
}

impl Fault {
    /// Returns true if the download cannot have begun, so that the card still holds what it held.
    pub(crate) fn leaves_card_alone(&self) -> bool {
        match self {
            Self::Refused(Refusal { step: Step::Download, errno, .. }) => {
                matches!(*errno, libc::EBUSY | libc::EPERM | libc::ENXIO)
            }
            Self::Refused(Refusal { step, .. }) => *step == Step::Open,
            Self::Unlisted | Self::StaleList | Self::Spared => true,
            Self::TimedOut(_) | Self::Died(_) | Self::Short(_) => false,
        }
    }
}
