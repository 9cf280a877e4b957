//! The C++ that users compile, on a host that has AMD's XRT beside Debian's.

use kit::{VirtualHost, Xrt, needs, project};

use crate::support::run;

#[test]
fn all_headers_come_from_the_release_that_is_named() {
    needs!(VirtualCards);
    let host = VirtualHost::default();
    // Debian 12 has the headers of 2.13 in the layout that AMD's packages have up to 2.18.
    let mut copy = std::process::Command::new("cp");
    run(copy.arg("-r").arg(Xrt::Old.system().join("usr/include/xrt")).arg(host.path("amd")))
        .exits(0);
    for source in ["src/launch/shim.cpp", "bindings/c/include/xclmatch_xrt.hpp"] {
        let mut compiler = host.command("c++");
        compiler.args(["-std=c++17", "-Iamd", "-M", "-xc++"]).arg(project().join(source));
        let headers = run(&mut compiler).exits(0).prints(&["amd/xrt/xrt_kernel.h"]).out;
        assert!(!headers.contains("/usr/include/xrt"), "{source} includes:\n{headers}");
    }
}
