//! What the drivers mean by each errno.

use nix::errno::Errno;
use xclbin::Family;

const DMESG: &str = "`dmesg` has the driver's own words";
const RESET: &str = "reset the card with `xrt-smi reset`";
pub(super) const FREE_NPU: &str =
    "wait, or end another program on it; `xrt-smi examine --report aie-partitions` lists them";

/// Returns the likely cause and the fix, where the driver of this family gives that errno for a
/// reason.
pub(crate) fn meaning(family: Family, errno: i32) -> Option<(&'static str, &'static str)> {
    let errno = Errno::from_raw(errno);
    match family {
        Family::Npu => of_amdxdna(errno),
        Family::Edge => of_zocl(errno),
        _ => of_xocl(errno),
    }
}

fn of_xocl(errno: Errno) -> Option<(&'static str, &'static str)> {
    Some(match errno {
        Errno::EBUSY => (
            "another program holds the binary that is on the card",
            "wait for that program to end; `fuser` on the card's node names it",
        ),
        Errno::EKEYREJECTED => (
            "the signature is missing, or its key is not trusted",
            "sign it with a key in the host's keyring",
        ),
        Errno::EOPNOTSUPP => (
            "the shell's ROM timestamp is not the binary's",
            "compare `xclmatch info` with `xclmatch devices`",
        ),
        Errno::EINVAL => (
            "the driver rejected the bitstream, the interface UUIDs or one of the binary's tables",
            DMESG,
        ),
        Errno::ETIMEDOUT => (
            "the card's programming port or its memory did not come ready, or the management function did not answer",
            "`dmesg` says which; reset the card with `xrt-smi reset`, and in a VM check that mpd and msd run",
        ),
        Errno::EDOM => (
            "the driver could not set the card's clocks as the binary's table asks",
            "`dmesg` names the clock; link it again for this shell",
        ),
        Errno::ENODATA => ("the binary holds no bitstream", "use the file as v++ wrote it"),
        Errno::EDEADLK => ("a compute unit hangs", RESET),
        Errno::E2BIG => (
            "the binary needs more host-mapped memory than is reserved",
            "reserve it with `xrt-smi configure --host-mem`",
        ),
        Errno::EPERM => (
            "a process still holds buffers on the card",
            "wait for that process to end; `fuser` on the card's node names it",
        ),
        Errno::EACCES => ("access was denied, or the binary is tied to another card's DNA", DMESG),
        Errno::ENOMEM => ("the driver could not allocate a buffer for the binary", DMESG),
        Errno::ENXIO => ("the card is offline, as during a reset", "wait for the reset to end"),
        Errno::ENODEV => ("the card lacks a part that the binary's tables need", DMESG),
        Errno::EIO => ("the card did not respond", RESET),
        _ => return None,
    })
}

fn of_zocl(errno: Errno) -> Option<(&'static str, &'static str)> {
    Some(match errno {
        Errno::EBUSY => (
            "another program holds the binary that is in the board's slot",
            "wait for that program to end; `fuser` on the board's node names it",
        ),
        Errno::EINVAL => ("zocl rejected the binary's metadata or its mode", DMESG),
        Errno::ENOMEM => ("zocl could not allocate memory for the binary", DMESG),
        Errno::EIO | Errno::ETIMEDOUT => ("the FPGA manager could not program the logic", DMESG),
        _ => return None,
    })
}

fn of_amdxdna(errno: Errno) -> Option<(&'static str, &'static str)> {
    Some(match errno {
        Errno::EINVAL => {
            ("the design is too wide for the driver, or the NPU's firmware rejected it", DMESG)
        }
        Errno::ENOSPC => (
            "the design is wider than the columns that the driver offers, so waiting cannot help",
            "compile it for fewer columns",
        ),
        Errno::ENODEV | Errno::EBUSY => ("the NPU has no free columns for it", FREE_NPU),
        Errno::ENOENT => ("the NPU has as many contexts as it allows", FREE_NPU),
        Errno::EAGAIN | Errno::ENOMEM => {
            ("XRT could not lock its 64 MiB of memory", "raise the limit that `ulimit -l` shows")
        }
        Errno::EIO | Errno::ETIME | Errno::ETIMEDOUT => {
            ("the NPU's firmware did not answer", DMESG)
        }
        _ => return None,
    })
}
