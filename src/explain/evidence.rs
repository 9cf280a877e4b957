//! What the binaries and the devices show of a failure's cause.

use xclbin::{Family, Target};

use crate::backend;
use crate::binary::Binary;
use crate::config::Config;
use crate::device::{Device, npu_setup};
use crate::error::Error;
use crate::host::judge;
use crate::matching::{Rule, Verdict};
use crate::text;

/// One fault that has been seen.
pub(super) struct Fault {
    /// Its name among a cause's `shown_by`.
    pub name: String,
    pub error: Error,
    /// False where another of the binaries or the devices is sound, and may have been the one in the text.
    pub is_certain: bool,
}

#[derive(Default)]
pub(super) struct Evidence {
    pub faults: Vec<Fault>,
    /// Whether every binary fits every device, which rules out the causes that a rule would show.
    pub all_fit: bool,
}

impl Evidence {
    fn add(&mut self, name: impl ToString, error: Error, is_certain: bool) {
        self.faults.push(Fault { name: name.to_string(), error, is_certain });
    }

    /// Adds what is wrong with this host and its devices.
    pub(super) fn add_host(&mut self, devices: &[Device], config: &Config) {
        if devices.is_empty() {
            self.add("no-device", npu_setup::lack_of_devices(config.root()), true);
        }
        let none_is_sound = devices.iter().all(|device| device.trouble().is_some());
        for device in devices {
            let Some(trouble) = device.trouble() else { continue };
            let trouble = trouble.on_device(&device.id);
            for name in npu_setup::why_unbound(device)
                .map(|it| it.name)
                .into_iter()
                .chain([device.state.as_str()])
            {
                self.add(name, trouble.clone(), none_is_sound);
            }
        }
        if devices.iter().any(|device| device.family == Family::Npu) {
            if let Err(error) = backend::examine_npu_plugin(config) {
                self.add("no-plugin", error, true);
            }
            if let Err(error) = npu_setup::locked_memory() {
                self.add("memlock", error, true);
            }
        }
    }

    /// Adds what stands between these binaries and these devices, which may be none.
    pub(super) fn add_binaries(
        &mut self,
        binaries: &[&Binary],
        devices: &[Device],
        config: &Config,
    ) {
        let mut misses = Vec::new();
        self.all_fit = !binaries.is_empty() && !devices.is_empty();
        for binary in binaries {
            let mut matches = Vec::from_iter(
                devices.iter().map(|device| (device, judge(binary, device, config))),
            );
            let count = matches.len();
            matches.retain(|(_, found)| found.verdict != Verdict::Compatible);
            self.all_fit &= matches.is_empty();
            let mut own = Vec::new();
            for (device, found) in &matches {
                for reason in found
                    .reasons
                    .iter()
                    .filter(|it| it.verdict < Verdict::Compatible && it.verdict != Verdict::Unknown)
                    .take(1)
                {
                    let message = format!("on {}, {}", device.id, reason.message);
                    own.push((
                        reason.rule,
                        Error::input(&binary.path, message)
                            .with_fix(reason.fix.as_deref().unwrap_or_default()),
                    ));
                }
            }
            if devices.is_empty() && binary.target != Target::Hw && binary.family != Family::Npu {
                own.push((
                    Rule::Target,
                    Error::input(&binary.path, format!("it was built for {}", binary.target)),
                ));
            }
            // A program that takes the first card fails on a binary that fits another.
            misses.push((own, matches.len() == count || binaries.len() == 1));
        }
        let is_certain = misses.iter().all(|(own, is_sure)| *is_sure && !own.is_empty());
        for (rule, error) in misses.into_iter().flat_map(|(own, _)| own) {
            self.add(rule, error, is_certain);
        }
    }
}

/// Lists the kernels of a binary, with their units.
pub(super) fn kernels(binary: &Binary) -> String {
    let kernels = binary.real_kernels().map(|kernel| {
        format!(
            "{} in the units {}",
            kernel.signature(),
            text::abridged_list(&kernel.compute_units, 4)
        )
    });
    format!("{} has {}", text::path(&binary.path), text::abridged_list(kernels, 4))
}

/// Lists the banks that a binary uses, with their sizes.
pub(super) fn banks(binary: &Binary) -> String {
    let used = binary.memory.iter().filter(|bank| bank.used && bank.size > 0);
    let banks = used.map(|bank| format!("{} of {}", bank.name, text::size(bank.size)));
    format!("{} uses {}", text::path(&binary.path), text::abridged_list(banks, 8))
}
