//! Whether a device can take a binary now.

use xclbin::spelled_enum;

spelled_enum! {
    /// A device's condition. Every state but `ready` and `leased` stands in the way of some binary.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum State {
        /// Its driver would take a binary, and no job holds it.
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
        /// The card runs something other than a shell of XRT, so no xclbin applies to it.
        OwnDesign = "own-design",
        /// A job holds it, and it is otherwise `ready`. No verdict depends on that.
        Leased = "leased",
        /// An NPU whose IOMMU is off, so that its driver lets no program open it.
        NoIommu = "no-iommu",
        /// It runs its recovery image, not a shell.
        RecoveryImage = "recovery-image",
        /// This process is part of a job of Slurm, which has not granted the card to it.
        NotGranted = "not-granted",
    }
}

impl State {
    /// Returns true if some program has the device.
    pub fn is_busy(self) -> bool {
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
