//! What `check` and `diff` hold against a release.

use std::path::{Path, PathBuf};

use serde::Serialize;
use xclbin::{Family, Target};
use xclmatch::companion::{Companion, CompanionKind};
use xclmatch::config::FindingName;
use xclmatch::scan::Scan;
use xclmatch::{Binary, Error, text};

/// A fault of a release.
#[derive(Serialize, schemars::JsonSchema)]
#[schemars(rename = "ReleaseFinding")]
pub(crate) struct Finding {
    /// Its kind, which `--allow` takes.
    pub name: FindingName,
    /// The path of the file at fault, or else the device and what it lacks.
    #[serde(serialize_with = "serialize_subject")]
    pub subject: PathBuf,
    #[serde(skip)]
    pub is_about_a_file: bool,
    /// What is wrong. It may have several lines.
    pub message: String,
    /// What to do about it, unless the message says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// Whether `--allow` or the config accepts it, so that it fails nothing.
    pub allowed: bool,
}

fn serialize_subject<S: serde::Serializer>(subject: &Path, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&text::path(subject))
}

impl Finding {
    pub(crate) fn of_file(name: FindingName, path: &Path, message: String) -> Self {
        Self {
            name,
            subject: path.into(),
            is_about_a_file: true,
            message,
            fix: None,
            allowed: false,
        }
    }

    pub(crate) fn of_device(subject: String, message: String) -> Self {
        let finding = Self::of_file(FindingName::UnservedDevice, subject.as_ref(), message);
        Self { is_about_a_file: false, ..finding }
    }

    pub(crate) fn of_problem(name: FindingName, problem: &Error) -> Self {
        let path = problem.path().unwrap_or(Path::new(""));
        let fix = problem.fix().map(str::to_owned);
        Self { fix, ..Self::of_file(name, path, problem.message().to_owned()) }
    }

    pub(crate) fn of_companion(companion: &Companion) -> Option<Self> {
        let name = match companion.kind {
            CompanionKind::Model => FindingName::FaultyModel,
            _ => FindingName::FaultyInstructions,
        };
        Some(Self::of_problem(name, &companion.problem()?))
    }

    /// Returns the finding for a design that cannot run for want of its instructions.
    pub(crate) fn of_missing_instructions(binary: &Binary) -> Option<Self> {
        if !binary.needs_instructions() || binary.instructions().next().is_some() {
            return None;
        }
        let problem = binary.choose_instructions(None, None).err()?;
        let fix = format!(
            "{}; if the host makes its streams at run time, give `--allow no-instructions`",
            problem.fix().unwrap_or_default()
        );
        Some(Self { fix: Some(fix), ..Self::of_problem(FindingName::NoInstructions, &problem) })
    }

    /// Returns the finding for an edge binary whose app cannot be loaded.
    pub(crate) fn of_app(binary: &Binary) -> Option<Self> {
        let finding =
            Self::of_file(FindingName::IncompleteApp, &binary.path, binary.app_fault.clone()?);
        let fix =
            "keep one bitstream (.bit.bin), one overlay (.dtbo) and shell.json beside the binary";
        Some(Self { fix: Some(fix.into()), ..finding })
    }

    /// Returns the finding for a build of logic whose kernels are not known to run at `least` MHz.
    pub(crate) fn of_clocks(binary: &Binary, least: u16) -> Option<Self> {
        if binary.family == Family::Npu
            || binary.target != Target::Hw
            || binary.is_pynq_memory_map()
        {
            return None;
        }
        let of_kernels =
            binary.clocks.iter().filter(|clock| matches!(clock.kind, "data" | "kernel"));
        let (message, fix) = match of_kernels.min_by_key(|clock| clock.mhz) {
            Some(clock) if clock.mhz >= least => return None,
            Some(clock) => (
                format!(
                    "its clock {} runs at {} MHz, which is below {least}",
                    clock.name, clock.mhz
                ),
                "shorten the paths in the linker's timing report, or link it for a higher frequency",
            ),
            None => (
                "it does not record the clock of its kernels".into(),
                "check it without --min-mhz, since a fixed clock that misses timing fails the link",
            ),
        };
        Some(Self {
            fix: Some(fix.into()),
            ..Self::of_file(FindingName::SlowClock, &binary.path, message)
        })
    }

    /// Returns the files of a scan that cannot be read, and the builds that share a UUID.
    pub(crate) fn of_scan(scan: &Scan) -> Vec<Self> {
        let mut findings = Vec::new();
        for problem in &scan.problems {
            findings.push(Self::of_problem(FindingName::DamagedFile, problem));
        }
        for problem in scan.binaries.iter().filter_map(Binary::uuid_clash) {
            findings.push(Self::of_problem(FindingName::DuplicateUuid, &problem));
        }
        findings
    }
}

/// Returns how many findings of one name there are, in a few words and with that name.
pub(crate) fn summary(name: FindingName, count: usize) -> String {
    let (noun, fault) = match name {
        FindingName::FitsNothing => ("binary", "that no device takes"),
        FindingName::UnservedDevice => ("gap", "in what the devices need"),
        FindingName::DamagedFile => ("file", "damaged or unreadable"),
        FindingName::NoInstructions => ("design", "without instructions"),
        FindingName::FaultyInstructions => ("file", "of instructions would not run"),
        FindingName::FaultyModel => ("model", "would not run"),
        FindingName::UncheckedModels => ("model", "not checked"),
        FindingName::DifferentArguments => ("build", "with other arguments"),
        FindingName::DuplicateUuid => ("binary", "with the UUID of another build"),
        FindingName::IncompleteApp => ("app", "incomplete"),
        FindingName::SlowClock => ("binary", "too slow"),
        FindingName::LostDesign => ("design", "lost"),
        FindingName::MovedDesign => ("design", "moved"),
        FindingName::ReplacedDesign => ("design", "replaced by another"),
        FindingName::LostKernel => ("kernel", "lost"),
        FindingName::LostUnit => ("kernel", "without a unit that it had"),
        FindingName::LostModel => ("model", "lost"),
        FindingName::ChangedModel => ("model", "for another DPU"),
        FindingName::ChangedDevice => ("change", "of the device"),
        FindingName::LostSignature => ("signature", "lost"),
        FindingName::ChangedArguments => ("change", "of an argument"),
        FindingName::ChangedControl => ("change", "of a kernel's control"),
        FindingName::ChangedMemory => ("change", "of memory"),
        FindingName::ChangedBuffers => ("change", "of a buffer"),
        _ => ("finding", "of this kind"),
    };
    format!("{} {fault} ({name})", text::count(count, noun))
}
