//! Rules about the binary alone.

use crate::ids::Family;
use crate::matching::Rule;
use crate::matching::findings::Findings;
use crate::xclbin::{Binary, Format, Target};

pub(super) fn format(binary: &Binary, findings: &mut Findings) {
    let (message, fix) = match binary.format {
        Format::Xclbin2 => return,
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

/// What XRT and the driver of a device of `family` demand of any binary.
pub(super) fn loadable(binary: &Binary, family: Family, findings: &mut Findings) {
    if binary.target == Target::Hw {
        null_uuid(binary, findings);
        xrt_version(binary, findings);
        if family == Family::Aws {
            afi(binary, findings);
        }
    }
    length(binary, findings);
}

/// XRT and the driver copy only as many bytes as the header declares, and then read past them.
fn length(binary: &Binary, findings: &mut Findings) {
    if binary.overrun > 0 {
        findings.refuse(Rule::Format, || {
            (
                format!("its sections run {} bytes past the length in its header", binary.overrun),
                "link or package it again".into(),
            )
        });
    }
}

fn null_uuid(binary: &Binary, findings: &mut Findings) {
    if binary.uuid.is_nil() {
        findings.refuse(Rule::NullUuid, || {
            (
                "its UUID is all zeros, which the driver refuses".into(),
                "link it again with a current Vitis".into(),
            )
        });
    }
}

fn xrt_version(binary: &Binary, findings: &mut Findings) {
    let [major, minor, patch] = binary.xrt_version;
    if major != 2 && major != 0 {
        findings.refuse(Rule::XrtVersion, || {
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
