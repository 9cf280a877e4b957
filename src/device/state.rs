//! Whether a device can take a binary now, and what to do when it cannot.

use super::Device;
use crate::ids::Family;
use crate::text::{self, spelled_enum};

spelled_enum! {
    /// A device's condition. Every state but `ready` stands in the way of some binary.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum State {
        /// It can take a binary.
        #[default]
        Ready = "ready",
        /// A process holds its binary, so it takes no other.
        InUse = "in-use",
        /// The driver has not brought it up.
        NotReady = "not-ready",
        /// It runs the factory image, not a shell.
        GoldenImage = "golden-image",
        /// It has its base partition and waits for a shell partition.
        BaseShellOnly = "base-shell-only",
        /// XRT's driver is not bound to it.
        NoDriver = "no-driver",
        /// This user may not open its node.
        NoPermission = "no-permission",
        /// Its node is missing, as in a container that was not given the card.
        NoNode = "no-node",
        /// Some of what the driver says of it cannot be read.
        Unreadable = "unreadable",
        /// The driver has taken it offline, as for a reset.
        Offline = "offline",
        /// The driver has given up on it until it is reset.
        BadState = "bad-state",
        /// Some process is programming it.
        Downloading = "downloading",
        /// An edge board whose logic, if it has any loaded, has brought no zocl device.
        NoFirmware = "no-firmware",
    }
}

impl State {
    /// Returns true if some program has the device.
    pub(crate) fn is_busy(self) -> bool {
        matches!(self, Self::InUse | Self::Downloading)
    }

    /// Returns true if it ends by itself, with a job or a reset.
    pub(crate) fn is_temporary(self) -> bool {
        self.is_busy() || matches!(self, Self::NotReady | Self::Offline)
    }

    pub(super) fn is_fault(self) -> bool {
        matches!(self, Self::Offline | Self::BadState)
    }
}

/// The cause and the fix where the caller is in its own way.
pub(crate) const OWN_HANDLES: (&str, &str) = (
    "this process itself still holds the binary that is on the device",
    "release every kernel, program, queue, buffer and context that it has on the device",
);

/// Says who uses a device.
pub(crate) fn in_use_by(clients: &[u32]) -> String {
    match clients {
        [] => "the device is in use".into(),
        clients => format!("the device is in use by process {}", text::some(clients, 4)),
    }
}

impl Device {
    /// The device as it will be once every job and reset has ended.
    pub(crate) fn idle(&self) -> Self {
        Self {
            state: if self.state.is_temporary() { State::Ready } else { self.state },
            ..self.clone()
        }
    }

    /// What is the matter with it, and the fix. `shell` is the shell to recommend.
    pub(crate) fn trouble(&self, shell: &str) -> Option<(String, String)> {
        let node = self.node.as_deref().map_or("its /dev node".into(), text::path);
        let user = self.address.map_or("ADDRESS".into(), |address| address.to_string());
        let management =
            self.address.map_or("ADDRESS".into(), |address| address.slot().to_string());
        let driver = if self.family == Family::Npu { "amdxdna" } else { "xocl" };
        Some(match self.state {
            State::Ready => return None,
            State::InUse if self.is_held_here => (OWN_HANDLES.0.into(), OWN_HANDLES.1.into()),
            State::InUse => (
                in_use_by(&self.clients),
                "wait for that program to end, or queue with `xclmatch run --wait SECONDS`".into(),
            ),
            State::Downloading => (
                "a download to the card is under way".into(),
                "wait for it to end, or queue with `xclmatch run --wait SECONDS`".into(),
            ),
            State::Offline => (
                "the driver has taken the card offline".into(),
                "wait for its reset to end; if it stays offline, see `dmesg` and power-cycle the host".into(),
            ),
            State::BadState => (
                "the driver has marked the card as in a bad state, as after a kernel hung".into(),
                format!("end the programs on it, and run `xrt-smi reset --device {user}` (formerly `xbutil`)"),
            ),
            State::NoFirmware => self.lack_of_zocl(),
            State::NotReady if self.family == Family::Aws => (
                "the driver reports the card as not ready".into(),
                "start XRT's `mpd` service with `sudo systemctl start mpd`, and wait a few seconds".into(),
            ),
            State::NotReady if self.family != Family::Alveo => {
                ("XRT reports the device as not ready".into(), "see `dmesg`".into())
            }
            State::NoDriver if self.is_driver_loaded => (
                format!("the {driver} driver is loaded, but did not take the device"),
                match self.family {
                    Family::Npu => "see why in `dmesg`; most often the NPU's firmware is missing from \
                        /lib/firmware/amdnpu, or is not the version that the driver wants".into(),
                    _ => format!("see why in `dmesg`, and whether another driver has it in `lspci -ks {user}`"),
                },
            ),
            State::NotReady => (
                "the driver reports the card as not ready".into(),
                format!(
                    "wait if it is being reset; else install its shell's deployment package, and \
                     see `dmesg` and `sudo xbmgmt examine --device {management}`"
                ),
            ),
            State::GoldenImage => (
                "the card runs its factory (golden) image, not a shell".into(),
                format!(
                    "flash {shell} with `sudo xbmgmt program --base --device {management}`, then \
                     power-cycle the host"
                ),
            ),
            State::BaseShellOnly => (
                format!("the card has only its base partition, {}", self.name),
                format!(
                    "after each boot run `sudo xbmgmt program --shell FILE --device {management}` \
                     with the partition.xsabin of {shell}"
                ),
            ),
            State::NoDriver => (
                format!(
                    "the {driver} driver is not bound to the device, so nothing can be read from it"
                ),
                format!(
                    "install XRT's drivers and run `sudo modprobe {driver}`; see `lspci -ks {user}`"
                ),
            ),
            State::NoPermission => (
                format!("this user may not open {node}"),
                "join the group that owns it (usually `render`) and log in again; in a batch job, \
                 request the device"
                    .into(),
            ),
            State::Unreadable => (
                format!(
                    "sysfs cannot be read: {}",
                    self.unreadable.as_deref().unwrap_or("an attribute")
                ),
                "make it readable by this process; if the driver itself fails it, see `dmesg`"
                    .into(),
            ),
            State::NoNode if self.family == Family::Edge => (
                format!("XRT needs {node} and the folder /dev/dri/by-path, and one is missing here"),
                format!("start the container with `--device {node} -v /dev/dri/by-path:/dev/dri/by-path:ro`"),
            ),
            State::NoNode => (
                format!(
                    "{node} does not exist here, as in a container that was not given the device"
                ),
                format!("start the container with `--device {node}`"),
            ),
        })
    }
}
