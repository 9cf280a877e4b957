//! Says what is the matter with a device that is not ready, and what to do about it.

use xclbin::Family;

use super::state::State;
use super::{Device, edge, npu_setup};
use crate::text;
use crate::text::terms::QUEUE;

/// The cause and the fix where the caller is in its own way.
pub(crate) const OWN_HANDLES: (&str, &str) = (
    "this process itself still holds the binary that is on the device",
    "release every kernel, program, queue, buffer and context that it has on the device",
);

/// Says who uses a device.
pub(crate) fn in_use_by(clients: &[u32]) -> String {
    match clients {
        [] => "the device is in use".into(),
        clients => format!("the device is in use by process {}", text::abridged_list(clients, 4)),
    }
}

/// Returns what is the matter with it, and the fix. `shell` is the shell to recommend.
pub(crate) fn cause_and_fix(device: &Device, shell: &str) -> Option<(String, String)> {
    let node = device.node.as_deref().map_or("its /dev node".into(), text::path);
    let user = device.address.map_or("ADDRESS".into(), |address| address.to_string());
    let management = device.address.map_or("ADDRESS".into(), |address| address.slot().to_string());
    let driver = if device.family == Family::Npu { "amdxdna" } else { "xocl" };
    if let Some(unbound) = npu_setup::why_unbound(device) {
        return Some((unbound.cause, unbound.fix));
    }
    let flash = || {
        format!(
            "flash {shell} with `sudo xbmgmt program --base --device {management}`, then \
             power-cycle the host"
        )
    };
    let reset = format!("run `xrt-smi reset --device {user}` (formerly `xbutil`)");
    Some(match device.state {
        State::Ready if !device.card().hung_units.is_empty() => (
            format!(
                "its unit {} was still running when its program ended, and probably hangs",
                text::abridged_list(&device.card().hung_units, 4)
            ),
            format!("{reset}; on a shared host, put `xclmatch run --no-load --device {user} --` before that"),
        ),
        State::Ready | State::Leased => return None,
        State::InUse if device.card().is_held_here => (OWN_HANDLES.0.into(), OWN_HANDLES.1.into()),
        State::InUse => (
            in_use_by(&device.clients),
            format!("wait for that program to end, or queue with {QUEUE}"),
        ),
        State::Downloading => (
            "a download to the card is under way".into(),
            format!("wait for it to end, or queue with {QUEUE}"),
        ),
        State::Offline => (
            "the driver has taken the card offline".into(),
            "wait for its reset to end; if it stays offline, see `dmesg` and power-cycle the host".into(),
        ),
        State::BadState => (
            "the driver has marked the card as in a bad state, as after a kernel hung".into(),
            format!("end the programs on it, and {reset}"),
        ),
        State::NoIommu => (
            "the IOMMU is disabled, so the driver refuses every program with `SVA bind device failed`".into(),
            "remove amd_iommu=off and iommu=off from the kernel's command line, enable the IOMMU in the BIOS, and reboot".into(),
        ),
        State::NoFirmware => edge::lack_of_zocl(device),
        State::OwnDesign if device.board.as_deref() == Some("v80") => (
            "a V80 runs a design of its own without XRT: it takes PDI files, and no xclbin applies to it".into(),
            "program it with `ami_tool` or its design's own tools, or use another card for xclbin files".into(),
        ),
        State::OwnDesign => (
            "its PCI id is that of no shell and no golden image, so it probably runs a design of its own".into(),
            "use that design's own driver; to run xclbin files on an Alveo card, restore its golden image over JTAG, and then flash a shell".into(),
        ),
        State::NoDriver if device.other_driver.is_some() => {
            let other = device.other_driver.as_deref().unwrap_or_default();
            (
                format!("the driver {other} holds the device, so {driver} cannot"),
                format!(
                    "use it where {other} has passed it on, as in a virtual machine; or take its \
                     functions back with `sudo driverctl unset-override {user}`, and remove what binds \
                     them to {other} at boot"
                ),
            )
        }
        State::NotReady if device.card().lacks_management_driver => (
            format!(
                "the xclmgmt driver is not bound to the card's management function {management}, so \
                 nothing can be downloaded"
            ),
            format!(
                "run `sudo modprobe xclmgmt`; if that is loaded, see why in `dmesg`, and run \
                 `echo {management} | sudo tee /sys/bus/pci/drivers/xclmgmt/bind`"
            ),
        ),
        State::NotReady if device.family == Family::Aws => (
            "the driver reports the card as not ready".into(),
            "start XRT's `mpd` service with `sudo systemctl start mpd`, and wait a few seconds".into(),
        ),
        State::NotReady if device.family != Family::Alveo => {
            ("XRT reports the device as not ready".into(), "see `dmesg`".into())
        }
        State::NoDriver if device.is_driver_loaded => (
            format!("the {driver} driver is loaded, but did not take the device"),
            match device.family {
                Family::Npu => "see why in `dmesg`; most often the NPU's firmware is missing from \
                    /lib/firmware/amdnpu, or is not the version that the driver wants".into(),
                _ => format!("see why in `dmesg`, and whether another driver has it in `lspci -ks {user}`"),
            },
        ),
        State::NotReady => (
            "the driver reports the card as not ready".into(),
            format!(
                "wait if it has only just started; else install its shell's deployment package, and \
                 see `dmesg` and `sudo xbmgmt examine --device {management}`"
            ),
        ),
        State::GoldenImage => (
            "the card runs its factory (golden) image, not a shell".into(),
            flash(),
        ),
        State::RecoveryImage => (
            "the card runs its recovery image, as it does when its shell is erased or does not boot".into(),
            flash(),
        ),
        State::BaseShellOnly => (
            format!("the card has only its base partition, {}", device.name),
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
        State::NotGranted => (
            "Slurm has not granted the card to this job".into(),
            "submit the job with the --gres that `xclmatch fleet constraint --format gres` prints".into(),
        ),
        State::Unreadable => (
            format!(
                "sysfs cannot be read: {}",
                device.unreadable.as_deref().unwrap_or("an attribute")
            ),
            "make it readable by this process; if the driver itself fails it, see `dmesg`"
                .into(),
        ),
        State::NoNode if device.family == Family::Edge => (
            format!("XRT needs {node} and the folder /dev/dri/by-path, and one is missing here"),
            format!("start the container with `--device {node} -v /dev/dri/by-path:/dev/dri/by-path:ro`"),
        ),
        State::NoNode => (
            format!(
                "{node} does not exist here, as in a container that was not given the device"
            ),
            format!(
                "start the container with `--device {node}`; for a job of `xclmatch run`, ask for \
                 this card too"
            ),
        ),
    })
}
