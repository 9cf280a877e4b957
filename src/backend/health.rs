//! Checks XRT by starting it. No device is opened.

use std::path::Path;

use xclbin::Family;

use crate::backend::helper::{self, XrtView};
use crate::backend::icd::{self, Icd};
use crate::backend::installation::{self, Installation, Release};
use crate::backend::start::{self, StartFault};
use crate::config::Config;
use crate::device::{Device, Emulation, State, npu_setup};
use crate::error::Error;
use crate::text;

const ONE_RELEASE: &str = "run the `setup.sh` of the release that goes with the drivers, and check that \
                           XILINX_XRT, LD_LIBRARY_PATH and the .icd file all name that one";

/// The name of one check, with what it has found or the fault.
type Check = (&'static str, Result<String, Error>);

/// Checks that XRT starts, and that it lists these devices of this host.
pub fn examine_xrt(devices: &[Device], config: &Config) -> Vec<Check> {
    if !devices.is_empty() && devices.iter().all(|device| device.family == Family::Npu) {
        vec![("xrt", examine_npu_plugin(config))]
    } else if !devices.is_empty() && devices.iter().all(|device| device.state == State::OwnDesign) {
        Vec::new()
    } else if let Ok(Some(_)) = Emulation::selected() {
        for_cards(&[])
    } else {
        for_cards(devices)
    }
}

fn fault(message: impl std::fmt::Display, fix: &str) -> Result<String, Error> {
    Err(Error::setup(message).with_fix(fix))
}

/// Adds XRT's release to the facts of each NPU of this host. Returns what each runs under, or else why
/// those do not go together.
pub fn examine_npus(devices: &mut [Device], config: &Config) -> Vec<Result<String, Error>> {
    let mut findings = Vec::new();
    for npu in devices.iter_mut().filter(|device| device.family == Family::Npu) {
        let release =
            Release::of_library(&Installation::find().core).filter(|_| config.sysroot.is_none());
        let fault = examine_npu_plugin(config).err();
        findings.push(npu_setup::complete(npu, release.map(|it| it.to_string()), fault.as_ref()));
    }
    findings
}

/// Checks the XRT of a host's NPUs, which are not reached through OpenCL.
pub(crate) fn examine_npu_plugin(config: &Config) -> Result<String, Error> {
    let xrt = Installation::find();
    match (Release::of_library(&xrt.core), xrt.npu_plugin()) {
        (release, Some(plugin)) => match (release, Release::of_library(&plugin)) {
            (Some(core), Some(own)) if own != core => fault(
                format!("XRT is {core}, and its NPU plugin is that of {own}"),
                "install both from one release",
            ),
            _ => Ok(format!("{} is installed, with its NPU plugin", named(release))),
        },
        // The XRT of this process says nothing of the host that a sysroot shows.
        _ if config.sysroot.is_some() => Ok("not examined for the NPUs of a sysroot".into()),
        (Some(release), None) => fault(
            format!("XRT {release} has no NPU plugin"),
            "install libxrt-npu2, or the xrt_plugin package of amd/xdna-driver",
        ),
        (None, None) => fault("XRT is not installed", "install libxrt2 and libxrt-npu2"),
    }
}

fn for_cards(cards: &[Device]) -> Vec<Check> {
    let mut findings = vec![("opencl", Ok(loader())), ("icd", registration())];
    if Emulation::selected().is_err() {
        // XRT aborts on that, and the check of emulation has said so.
        return findings;
    }
    let xrt = Installation::find();
    if let Some(mixture) = xrt.mixture() {
        findings.push(("xrt", fault(mixture, ONE_RELEASE)));
        return findings;
    }
    let variable = match installation::variable() {
        Some(home) => format!("XILINX_XRT is {}", text::path(&home)),
        None => "XILINX_XRT is not set, and this release does not need it".into(),
    };
    match helper::try_xrt() {
        Ok(view) => findings.extend([("xilinx-xrt", Ok(variable)), ("xrt", lists(&view, cards))]),
        Err(fault) => {
            let check =
                if matches!(fault, StartFault::Variable { .. }) { "xilinx-xrt" } else { "xrt" };
            let mut problem = fault.problem();
            problem
                .message
                .extend(xrt.release.map(|release| format!(" (XRT {release} was found)")));
            findings.push((check, Err(problem)));
        }
    }
    findings
}

fn named(release: Option<Release>) -> String {
    release.map_or("XRT, of a release that its files do not name,".into(), |release| {
        format!("XRT {release}")
    })
}

fn loader() -> String {
    match start::check_loader() {
        Ok(()) => "the OpenCL loader is installed".into(),
        Err(_) => "there is no OpenCL loader; the command needs none, and the libraries' `load` \
                   needs ocl-icd-libopencl1"
            .into(),
    }
}

fn registration() -> Result<String, Error> {
    let icds: Vec<Icd> = icd::installed().into_iter().filter(Icd::is_xrt).collect();
    let is_stale = |icd: &&Icd| icd.library.contains('/') && !Path::new(&icd.library).is_file();
    if let Some(stale) = icds.iter().find(is_stale) {
        let message = format!(
            "{} names {}, which cannot be loaded",
            text::path(&stale.origin),
            stale.library
        );
        return fault(message, "write `libxilinxopencl.so.2` there in its place");
    }
    Ok(match icds.as_slice() {
        [] => format!(
            "XRT is not registered with OpenCL, which xclmatch does not need; for programs that \
             list platforms themselves, write `libxilinxopencl.so.2` into {}/xilinx.icd",
            text::path(&icd::folder())
        ),
        icds => format!(
            "XRT is registered in {}",
            text::join(icds.iter().map(|icd| text::path(&icd.origin)), ", ")
        ),
    })
}

fn lists(view: &XrtView, devices: &[Device]) -> Result<String, Error> {
    let name = named(view.release);
    let usable = devices
        .iter()
        .filter(|card| card.is_for_opencl() && matches!(card.state, State::Ready | State::InUse));
    let is_listed = |device: &Device| match device.address {
        Some(address) => view.cards.iter().flatten().any(|&listed| listed == address),
        None => view.devices > 0,
    };
    let missing: Vec<&String> =
        usable.filter(|card| !is_listed(card)).map(|card| &card.id).collect();
    if missing.is_empty() {
        return Ok(format!("{name} starts, and lists {}", text::count(view.devices, "device")));
    }
    fault(
        format!("{name} does not list {}", text::abridged_list(missing, 8)),
        "check that XRT and its drivers are of one release, and that this process sees the cards' /sys and /dev",
    )
}
