//! Rules about the binary alone.

use nix::errno::Errno;
use xclbin::{Family, Format, LONGEST_NAME, MemoryFlaw, Target};

use crate::binary::Binary;
use crate::matching::Rule;
use crate::matching::findings::Findings;

pub(super) fn format(binary: &Binary, findings: &mut Findings) {
    let (message, fix) = match binary.format {
        Format::Xclbin2 | Format::FullElf => return,
        Format::Xclbin0 => (
            "too old to load: it has the xclbin0 format of 2017, and XRT 2.x takes only xclbin2",
            "rebuild it with a current Vitis",
        ),
        Format::ShellPackage => (
            "a shell package, not a user binary; it must never be loaded",
            "install it with `xbmgmt program`, and keep it apart from kernel binaries",
        ),
    };
    findings.refuse(Rule::Format, || (message.into(), fix.into()));
}

pub(super) fn memory_map(findings: &mut Findings) {
    findings.set_aside(Rule::Format, || {
        (
            "it is PYNQ's generated memory map, which holds no design and is never loaded".into(),
            "use the overlay's .bit file through PYNQ".into(),
        )
    });
}

/// What XRT and the driver of a device of `family` demand of any binary.
pub(super) fn loadable(binary: &Binary, family: Family, findings: &mut Findings) {
    if binary.format == Format::FullElf {
        return full_elf(binary, findings);
    }
    if binary.target == Target::Hw {
        null_uuid(binary, findings);
        xrt_version(binary, findings);
        match family {
            Family::Alveo => metadata(binary, findings),
            Family::Aws => {
                afi(binary, findings);
                metadata(binary, findings);
            }
            Family::Npu => pdi(binary, findings),
            Family::Edge | Family::Unknown => {}
        }
    }
    length(binary, findings);
}

/// XRT finds a full ELF's kernels by its groups of sections.
fn full_elf(binary: &Binary, findings: &mut Findings) {
    if binary.kernels.is_empty() {
        findings.refuse(Rule::Format, || {
            (
                "it is a full ELF with no group of sections, so XRT finds no kernel in it".into(),
                "build it again with a current toolchain".into(),
            )
        });
    }
}

/// XRT and the driver copy only as many bytes as the header declares, and then read past them.
fn length(binary: &Binary, findings: &mut Findings) {
    if binary.flaws.overrun > 0 {
        findings.refuse(Rule::Format, || {
            (
                format!(
                    "its sections run {} bytes past the length in its header",
                    binary.flaws.overrun
                ),
                "link or package it again".into(),
            )
        });
    }
}

fn null_uuid(binary: &Binary, findings: &mut Findings) {
    if binary.uuid.is_nil() {
        findings.refuse_as_xrt(Rule::NullUuid, Errno::EINVAL, || {
            ("its UUID is all zeros".into(), "link it again with a current Vitis".into())
        });
    }
}

fn xrt_version(binary: &Binary, findings: &mut Findings) {
    let [major, minor, patch] = binary.xrt_version;
    if major != 2 && major != 0 {
        findings.refuse_as_xrt(Rule::XrtVersion, Errno::EINVAL, || {
            (
                format!("packaged by XRT {major}.{minor}.{patch}, and the driver takes only major version 2"),
                "link it with a Vitis release that goes with XRT 2.x".into(),
            )
        });
    }
}

fn afi(binary: &Binary, findings: &mut Findings) {
    if binary.afi.is_none() {
        findings.refuse(Rule::AwsAfi, || {
            (
                "it holds a raw v++ build, and an AWS card takes only the id of an AFI".into(),
                "make an AFI with `create_vitis_afi.sh`, and use the .awsxclbin that it writes"
                    .into(),
            )
        });
    }
}

/// What XRT and the xocl driver read before they program a card.
fn metadata(binary: &Binary, findings: &mut Findings) {
    let mut refuse = |errno, message: &dyn Fn() -> String, fix: &str| {
        findings.refuse_as_xrt(Rule::Metadata, errno, || (message(), fix.into()));
    };
    let whole = "use the file as v++ wrote it, with all its sections";
    if binary.flaws.has_no_xml {
        refuse(Errno::EINVAL, &|| "it has no EMBEDDED_METADATA".into(), whole);
    }
    if let Some(name) = &binary.flaws.long_name {
        let message =
            || format!("the name {name} is longer than the driver's {LONGEST_NAME} bytes");
        refuse(Errno::EINVAL, &message, "shorten the name, and build it again");
    }
    match binary.flaws.memory {
        Some(MemoryFlaw::Missing) => {
            refuse(Errno::ENODEV, &|| "it has no MEM_TOPOLOGY".into(), whole)
        }
        Some(MemoryFlaw::Size { have, want }) => {
            let message =
                || format!("its MEM_TOPOLOGY has {have} bytes, and its banks take {want}");
            refuse(Errno::EINVAL, &message, whole);
        }
        None => {}
    }
}

/// XRT passes over a kernel without a PDI, and fails when that leaves none.
fn pdi(binary: &Binary, findings: &mut Findings) {
    let lacking = binary.kernels.iter().find_map(|kernel| Some((kernel, kernel.missing_pdi?)));
    if let Some((kernel, id)) = lacking
        && binary.real_kernels().next().is_none()
    {
        findings.refuse_as_xrt(Rule::NpuPdi, Errno::EINVAL, || {
            (
                format!("no PDI has the id {id:#x} of kernel {}", kernel.name),
                "give the kernel and its partition the same `dpu_kernel_id`, and package it again"
                    .into(),
            )
        });
    }
}
