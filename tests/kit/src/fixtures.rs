//! The content of `fixtures/bins` and `fixtures/hosts`.

use std::path::Path;

use crate::shells::{U50, U55C, U55C_OLD, U200, U250_BASE, U250_SHELL};
use crate::{Host, Kernel, Shell, VirtualHost, Xclbin};

/// Four cards with three shells, of both kinds of identifier.
pub const MIXED: [(&str, Shell); 4] =
    [("0000:3b:00.1", U50), ("0000:5e:00.1", U50), ("0000:af:00.1", U200), ("0000:d8:00.1", U55C)];

/// Binaries whose names mislead, as they do in real folders.
pub fn binaries() -> [(&'static str, Xclbin); 6] {
    let vadd = |units| Kernel::new("vadd").units(units);
    let old = vadd(1).args(&["int* in1", "int* in2", "unsigned int size", "int* out"]);
    [
        ("final.xclbin", Xclbin::holding(&U50, [vadd(2)])),
        ("vadd_u50.xclbin", Xclbin::holding(&U200, [vadd(1)])),
        ("kernels.bin", Xclbin::holding(&U55C, [vadd(1), Kernel::new("vmul")])),
        ("fft.xclbin", Xclbin::new(&U250_SHELL, &["fft"])),
        (
            "old/vadd.xclbin",
            Xclbin { mhz: 250, built: 1_640_000_000, ..Xclbin::holding(&U55C_OLD, [old]) },
        ),
        ("test.xclbin", Xclbin::new(&U50, &["vadd"]).sw_emu(62)),
    ]
}

pub fn write_binaries(folder: &Path) {
    binaries().iter().for_each(|(name, binary)| drop(binary.write(folder.join(name))));
}

/// Writes `bins/` and `hosts/` under `folder`.
pub fn write(folder: &Path) {
    write_binaries(&folder.join("bins"));
    let mixed = Host::new(folder.join("hosts/mixed"), "node1");
    MIXED.iter().for_each(|(address, shell)| drop(mixed.card(address, shell)));

    let troubled = Host::new(folder.join("hosts/troubled"), "node2");
    troubled.card("0000:17:00.1", &U250_BASE);
    troubled
        .card("0000:3b:00.1", &U50)
        .set("xclbinuuid", "1c07625a-559f-773c-a91d-c15b0f47ad00")
        .in_use_by(4711);
    troubled.management("0000:65:00", "0xd000").set("mfg", "1");
}

/// The mixed host as virtual cards, with the binaries in its `bins` folder.
pub fn mixed_host() -> VirtualHost {
    let host = VirtualHost::with(&MIXED);
    write_binaries(&host.path("bins"));
    host
}

pub const NPU: &str = "0000:c5:00.1";

/// What the journal of the mixed host shows once every card has its `vadd`.
pub fn mixed_host_loaded() -> Vec<(String, String)> {
    let binaries = binaries();
    MIXED
        .iter()
        .zip([0, 0, 1, 2])
        .map(|((card, _), index)| ((*card).to_owned(), binaries[index].1.uuid_text()))
        .collect()
}
