//! Whether an NPU's kernel, driver, firmware and limits go together.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use nix::sys::resource::{Resource, getrlimit};

use super::facts::{Facts, NpuFacts, NpuHost};
use super::processors::{self, Processor};
use super::state::State;
use super::sysfs::{self, Folder};
use super::{Device, Npu};
use crate::error::Error;
use crate::{messages, os, text};

const REBUILD_INITRAMFS: &str =
    "rebuild the initramfs with `update-initramfs -u`, `dracut -f` or `mkinitcpio -P`, and reboot";

/// Returns the numbers that a version starts with, such as 6, 14 and 0 for `6.14.0-24-generic`.
fn numbers(version: &str) -> Vec<u32> {
    let plain = version.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
    plain.split('.').map_while(|number| number.parse().ok()).collect()
}

fn is_before(version: &str, other: &[u32]) -> bool {
    let own = numbers(version);
    own.len() >= 2 && own.as_slice() < other
}

/// Returns a field of the first processor in /proc/cpuinfo.
fn of_processor(root: &Path, field: &str) -> Option<String> {
    let lines = BufReader::new(os::open(&root.join("proc/cpuinfo")).ok()?).lines();
    lines.map_while(Result::ok).take(64).find_map(|line| {
        let (name, value) = line.split_once(':')?;
        (name.trim() == field).then(|| value.trim().to_owned())
    })
}

fn is_virtual(root: &Path) -> bool {
    of_processor(root, "flags")
        .is_some_and(|flags| flags.split(' ').any(|flag| flag == "hypervisor"))
}

/// Returns what the host shows of the software under an NPU.
pub(super) fn host(root: &Path, function: &Folder) -> Option<Box<NpuHost>> {
    let shown = |folder: &Folder, name| {
        folder.text(name).filter(|text| !text.is_empty() && text.len() < 256)
    };
    let kernel = shown(&Folder::new(root.join("proc/sys/kernel")), "osrelease");
    let module = Folder::new(root.join("sys/module/amdxdna"));
    let driver_version = shown(&module, "version");
    let is_amds = driver_version.is_some()
        || shown(&module, "taint").is_some_and(|marks| marks.contains('O'))
        // Linux has had a driver of its own since 6.14.
        || kernel.as_deref().is_some_and(|kernel| is_before(kernel, &[6, 14]));
    let is_known = sysfs::is_driver_loaded(root, "amdxdna") && (is_amds || kernel.is_some());
    let host = NpuHost {
        driver: is_known.then(|| if is_amds { "amd" } else { "linux" }.into()),
        kernel,
        driver_version,
        firmware: shown(function, "fw_version"),
        is_virtual: is_virtual(root),
        ..NpuHost::default()
    };
    host.if_any()
}

impl NpuHost {
    /// Returns `None` where nothing is known.
    fn if_any(self) -> Option<Box<Self>> {
        (self != Self::default()).then(|| Box::new(self))
    }
}

/// Returns the release of Linux, if the NPU has that kernel's own driver and the release is before this one.
fn own_driver_before<'a>(host: &'a NpuHost, release: &[u32]) -> Option<&'a str> {
    host.kernel
        .as_deref()
        .filter(|kernel| host.driver.as_deref() == Some("linux") && is_before(kernel, release))
}

/// Says why the driver or the firmware cannot run a full ELF, and gives the fix.
pub(crate) fn too_old_for_full_elf(device: &Device) -> Option<(String, String)> {
    let host = device.npu_host()?;
    if let Some(kernel) = own_driver_before(host, &[6, 19]) {
        return Some((
            format!("it is a full ELF, which the driver of Linux {kernel} cannot run"),
            "update to Linux 7.0 or install AMD's own driver (amdxdna-dkms), with firmware 1.1 or later".into(),
        ));
    }
    // These are the builds of 2024, which speak protocol 6.12. A full ELF takes 6.15.
    let firmware = host.firmware.as_deref().filter(|version| is_before(version, &[1, 0, 1]))?;
    Some((
        format!("it is a full ELF, which the NPU's firmware {firmware} cannot run"),
        format!(
            "install firmware 1.1 or later from linux-firmware, {}",
            how_to_load_newer_firmware(host)
        ),
    ))
}

fn how_to_load_newer_firmware(host: &NpuHost) -> String {
    if host.driver.is_none() || own_driver_before(host, &[7, 0]).is_some() {
        "and update to Linux 7.0 or install AMD's own driver (amdxdna-dkms), since only those look for \
         npu_7.sbin"
            .into()
    } else {
        format!("and with a driver that looks for npu_7.sbin, {REBUILD_INITRAMFS}")
    }
}

/// Returns the fault of an NPU that runs older firmware than is installed for it.
fn unused_firmware(device: &Device) -> Option<Error> {
    let Facts::Npu(NpuFacts { model: Some(npu), firmware: Some(files), host: Some(host) }) =
        &device.facts
    else {
        return None;
    };
    let running = host.firmware.as_deref()?;
    let file = files.iter().find(|file| file.starts_with("npu_7.sbin"))?;
    // Strix's npu_7.sbin has been 1.1 from the start.
    let installed = file.split_once("npu.sbin.").map(|(_, version)| numbers(version));
    let installed = installed.or((npu.generation > 1).then(|| vec![1, 1]))?;
    let version = text::join(&installed, ".");
    let cause = format!(
        "firmware {running} runs, although {version} is installed as {}/npu_7.sbin",
        firmware_folder(*npu)
    );
    let fix = format!("keep that file, {}", how_to_load_newer_firmware(host));
    is_before(running, &installed).then(|| Error::setup(cause).with_fix(fix))
}

/// Adds XRT's release and any fault of its own to an NPU's facts. Returns all that the NPU runs under, or
/// else why those do not go together.
pub(crate) fn complete(
    device: &mut Device,
    xrt: Option<String>,
    xrt_fault: Option<&Error>,
) -> Result<String, Error> {
    let fault = unused_firmware(device);
    let Facts::Npu(facts) = &mut device.facts else { return Ok(String::new()) };
    let mismatch = fault.as_ref().or(xrt_fault).map(Error::headline);
    let host = NpuHost { xrt, mismatch, ..*facts.host.take().unwrap_or_default() };
    facts.host = host.clone().if_any();
    let driver = match (host.driver.as_deref(), &host.driver_version) {
        (Some("linux"), _) => Some("its own driver".to_owned()),
        (Some(_), Some(version)) => Some(format!("AMD's driver {version}")),
        (driver, _) => driver.map(|_| "AMD's driver".into()),
    };
    let named =
        |what: &str, version: &Option<String>| version.as_ref().map(|it| format!("{what} {it}"));
    let parts = [
        named("Linux", &host.kernel),
        driver,
        named("firmware", &host.firmware),
        named("XRT", &host.xrt),
    ];
    let is_whole = parts.iter().all(Option::is_some) && xrt_fault.is_none();
    let list = text::join(parts.into_iter().flatten(), ", ");
    match fault {
        Some(fault) => Err(Error::setup(format!("{list}: {}", fault.message()))
            .with_fix(fault.fix().unwrap_or_default())),
        None if is_whole => Ok(format!("{list}: they go together")),
        None => Ok(list),
    }
}

/// Returns true if the host's processor is one that has an NPU.
pub fn should_have_npu(root: &Path) -> bool {
    let processor = of_processor(root, "model name").and_then(|name| processors::named(&name));
    matches!(processor, Some(Processor::WithNpu(_)))
}

/// Says why a host has no device, going by its processor.
pub fn lack_of_devices(root: &Path) -> Error {
    const FOR_CARDS: &str = "look for a card with `lspci -d 10ee:`; on a machine without one, match with --cards or --shell";
    let name = of_processor(root, "model name").unwrap_or_default();
    let (cause, fix) = match processors::named(&name).filter(|_| name.contains("Ryzen")) {
        Some(Processor::WithNpu(_)) if is_virtual(root) => (
            format!(
                "the {name} has an NPU, which a virtual machine such as this or WSL cannot use"
            ),
            "use the NPU on the host, or from a container",
        ),
        Some(Processor::WithNpu(_)) => (
            format!("the {name} has an NPU, which is not on the PCI bus"),
            "enable it in the BIOS, where it may be called IPU; a BIOS without that setting needs an update from its maker",
        ),
        Some(Processor::WithoutNpu) => {
            (format!("no Xilinx/AMD device was found, and the {name} has no NPU"), FOR_CARDS)
        }
        None => ("no Xilinx/AMD device was found".into(), FOR_CARDS),
    };
    Error::setup(cause).with_fix(fix)
}

/// Checks that this process may lock the heap that XRT makes for each process on an NPU.
pub fn locked_memory() -> Result<String, Error> {
    const HEAP_MIB: u64 = 64;
    let mib = getrlimit(Resource::RLIMIT_MEMLOCK).map_or(0, |(soft, _)| soft >> 20);
    if mib >= HEAP_MIB || may_lock_any_memory() {
        return Ok(format!("a process may lock the {HEAP_MIB} MiB that XRT needs for an NPU"));
    }
    let fix =
        messages::of_download(xclbin::Family::Npu, nix::libc::EAGAIN).map_or("", |it| &it.fix);
    Err(Error::setup(format!(
        "a process may lock {mib} MiB of memory, and XRT locks {HEAP_MIB} MiB for an NPU"
    ))
    .with_fix(fix))
}

/// Returns true if this process has CAP_IPC_LOCK, which lifts the limit on locked memory.
fn may_lock_any_memory() -> bool {
    const CAP_IPC_LOCK: u64 = 1 << 14;
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let effective = status.lines().find_map(|line| line.strip_prefix("CapEff:"));
    effective
        .and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| mask & CAP_IPC_LOCK != 0)
}

/// Returns true if the NPU has no IOMMU. The driver binds all the same, and then refuses every open.
pub(super) fn lacks_iommu(root: &Path, function: &Folder, node: Option<&Path>) -> bool {
    if function.entries("").iter().any(|name| name == "iommu_group") {
        return false;
    }
    // A copy of sysfs may have left out all that concerns the IOMMU.
    let command_line = Folder::new(root.join("proc")).text("cmdline").unwrap_or_default();
    let is_plain = ["sys/kernel/iommu_groups", "sys/class/iommu"]
        .iter()
        .any(|folder| root.join(folder).is_dir())
        || command_line.split(' ').any(|word| matches!(word, "amd_iommu=off" | "iommu=off"));
    // A driver that has been given memory of its own works without one.
    let opens = |node: &Path| {
        let file = os::open(&os::under(root, node)).and_then(|file| file.metadata());
        file.is_ok_and(|file| file.file_type().is_char_device())
    };
    is_plain && !node.is_some_and(opens)
}

/// Returns the folder in which the driver looks for a model's firmware.
fn firmware_folder(npu: Npu) -> &'static str {
    match npu.generation {
        1 => "amdnpu/1502_00",
        2 => "amdnpu/17f0_00",
        5 => "amdnpu/17f0_11",
        _ => "amdnpu/17f0_10",
    }
}

/// Lists the files that some release of the driver would load. A link is listed with its target, whose
/// name has the version. Returns `None` where no firmware at all can be seen, as in a container.
pub(super) fn installed_firmware(root: &Path, npu: Npu) -> Option<Vec<String>> {
    let homes = ["lib/firmware", "usr/lib/firmware"].map(|home| root.join(home));
    let home = homes.into_iter().find(|home| home.is_dir())?;
    let mut files = Vec::new();
    for folder in [home.join("updates"), home] {
        for path in os::children(&folder.join(firmware_folder(npu))) {
            let name = text::file_name(&path);
            let plain = name.trim_end_matches(".zst").trim_end_matches(".xz");
            if !matches!(plain, "npu.sbin" | "npu_7.sbin" | "npu.dev.sbin") || !path.exists() {
                continue;
            }
            files.push(match fs::read_link(&path) {
                Ok(target) => format!("{name} -> {}", text::file_name(&target)),
                Err(_) => name.to_owned(),
            });
        }
    }
    files.sort();
    Some(files)
}

/// Why the driver has not taken an NPU.
pub(crate) struct Unbound {
    /// The name by which the table of messages knows it.
    pub name: &'static str,
    pub cause: String,
    pub fix: String,
}

/// `None` for any other device, and where the host shows no reason.
pub(crate) fn why_unbound(device: &Device) -> Option<Unbound> {
    let Facts::Npu(NpuFacts { model, firmware, host }) = &device.facts else { return None };
    if device.state != State::NoDriver || device.other_driver.is_some() {
        return None;
    }
    let unbound = |name, cause: String, fix: &str| Some(Unbound { name, cause, fix: fix.into() });
    if host.as_ref().is_some_and(|host| host.is_virtual) {
        let cause =
            "the host is a virtual machine, in which the amdxdna driver does not take an NPU";
        return unbound(
            "virtual-machine",
            cause.into(),
            "use the NPU on the host, or from a container",
        );
    }
    if let Some(kernel) =
        host.as_ref().and_then(|host| host.kernel.as_deref()).filter(|it| is_before(it, &[6, 10]))
    {
        let cause =
            format!("Linux {kernel} is older than 6.10, and lacks what an NPU needs of the IOMMU");
        return unbound(
            "old-kernel",
            cause,
            "install Linux 6.14 or later, which has the driver too",
        );
    }
    // A saved inventory does not say whether the driver was loaded, but has the firmware only if it was.
    let (npu, files) = model.zip(firmware.as_ref())?;
    let folder = format!("/lib/firmware/{}", firmware_folder(npu));
    let refusal = "the amdxdna driver is loaded, but did not take the device";
    let reload = "and then reboot; `dmesg` has the driver's own words";
    if files.is_empty() {
        let cause = format!("{refusal}, and its firmware is missing from {folder}");
        return unbound(
            "no-npu-firmware",
            cause,
            &format!("install a current release of linux-firmware, {reload}"),
        );
    }
    // Strix's firmware has changed its protocol from 6 to 7 with the version 1.1.
    let is_too_new =
        |file: &&String| file.starts_with("npu.sbin") && file.contains("-> npu.sbin.1.1.");
    let has_late_driver = host
        .as_ref()
        .and_then(|host| host.kernel.as_deref())
        .is_some_and(|it| !is_before(it, &[7, 0]));
    if let Some(file) = files.iter().find(is_too_new).filter(|_| !has_late_driver) {
        let cause = format!(
            "{refusal}; its firmware {folder}/{file} speaks protocol 7, and the drivers up to Linux 6.19 take \
             only protocol 6"
        );
        return unbound(
            "new-npu-firmware",
            cause,
            &format!("point npu.sbin to a version 1.0 or install a later driver, {reload}"),
        );
    }
    let cause = format!(
        "{refusal}, although {folder} has {}; most often the driver was loaded from an initramfs that lacks \
         that firmware, and else the firmware does not suit it",
        text::join(files, ", ")
    );
    let fix = format!(
        "{REBUILD_INITRAMFS}; if `dmesg` says that the firmware is incompatible, install the one that comes with this driver"
    );
    unbound("has-npu-firmware", cause, &fix)
}
