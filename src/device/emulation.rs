//! XRT's emulated devices, which `emconfig.json` describes.

use std::path::Path;

use serde_json::Value;
use xclbin::{Processor, spelled_enum};

use super::Device;
use crate::error::Error;
use crate::{input, limits, os, text};

/// The variable that makes XRT use emulated devices.
pub const MODE_VARIABLE: &str = "XCL_EMULATION_MODE";

spelled_enum! {
    /// The binaries that an emulated device takes.
    #[non_exhaustive]
    pub enum Emulation {
        /// Software emulation.
        SwEmu = "sw_emu",
        /// Hardware emulation.
        HwEmu = "hw_emu",
        /// Either: an `emconfig.json` read while no mode is set serves both.
        Either = "either",
    }
}

impl Emulation {
    /// Returns the mode that the environment selects. XRT takes any value, even an empty one, as a
    /// wish to emulate, and aborts on one that it does not know.
    pub fn selected() -> Result<Option<Self>, Error> {
        let Some(value) = std::env::var_os(MODE_VARIABLE) else { return Ok(None) };
        let mode = [Self::SwEmu, Self::HwEmu].into_iter().find(|mode| value == mode.as_str());
        mode.map(Some).ok_or_else(|| {
            let message =
                format!("{MODE_VARIABLE} is `{}`, which is no mode of XRT", value.display());
            Error::setup(message)
                .with_fix("unset it to use real cards, or set it to sw_emu or hw_emu")
        })
    }
}

/// Returns the devices that XRT would offer in `mode`, to this process or to a program in
/// `program_folder`.
pub(super) fn list(mode: Emulation, program_folder: Option<&Path>) -> Result<Vec<Device>, Error> {
    let for_program = program_folder.filter(|folder| folder.join("emconfig.json").exists());
    let for_this = || Some(std::env::current_exe().ok()?.parent()?.to_owned());
    let folder =
        os::env_path("EMCONFIG_PATH").or(for_program.map(Path::to_owned)).or_else(for_this);
    let folder = folder.unwrap_or_default();
    let path = folder.join("emconfig.json");
    let fix = format!(
        "set EMCONFIG_PATH to the folder where `emconfigutil --platform NAME` wrote it, or unset {MODE_VARIABLE}"
    );
    let bytes = input::read(&path, limits::INVENTORY).map_err(|problem| problem.with_fix(&fix))?;
    let devices = text::decode(&bytes)
        .and_then(|text| text::json::object(&text))
        .and_then(|json| parse(&json, mode));
    devices.map_err(|cause| Error::input(path, cause).with_fix(fix))
}

pub(super) fn parse(json: &Value, mode: Emulation) -> Result<Vec<Device>, String> {
    let mut devices = Vec::new();
    for board in json["Platform"]["Boards"].as_array().ok_or("it has no Platform.Boards list")? {
        let copies = match &board["NumBoards"] {
            Value::Null => 1,
            number => {
                text::scalar(number).parse().map_err(|_| "NumBoards is not a whole number")?
            }
        };
        for entry in board["Devices"].as_array().ok_or("a board has no Devices list")? {
            let name = entry["Name"].as_str().ok_or("a device has no Name")?;
            limits::DEVICES.check(devices.len().saturating_add(copies))?;
            limits::DEVICE_NAME.check(name.len())?;
            for _ in 0..copies {
                let device = Device::named(format!("emu:{}", devices.len()), name);
                devices.push(Device {
                    emulation: Some(mode),
                    processor: Some(this_processor()),
                    ..device
                });
            }
        }
    }
    Ok(devices)
}

/// Returns the processor that this process runs on, and so runs emulated kernels on.
fn this_processor() -> Processor {
    match std::env::consts::ARCH {
        "x86_64" => Processor::X86_64,
        "aarch64" => Processor::Aarch64,
        "arm" => Processor::Arm,
        "powerpc64" => Processor::Ppc64,
        _ => Processor::Other,
    }
}
