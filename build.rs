//! With the feature `xrt`, compiles the shim for XRT's native API against the XRT that is installed.

fn main() {
    println!("cargo::rerun-if-changed=src/launch/shim.cpp");
    println!("cargo::rerun-if-changed=src/launch/xclmatch_calls.hpp");
    #[cfg(feature = "xrt")]
    compile_shim();
}

#[cfg(feature = "xrt")]
fn compile_shim() {
    use std::path::PathBuf;

    println!("cargo::rerun-if-env-changed=XILINX_XRT");
    let named = std::env::var_os("XILINX_XRT").filter(|home| !home.is_empty()).map(PathBuf::from);
    let homes = named.into_iter().chain(["/opt/xilinx/xrt", "/usr"].map(PathBuf::from));
    // Some releases have one more folder above their headers.
    let mut places = homes.flat_map(|home| {
        ["include", "include/xrt"].map(|folder| (home.join(folder), home.clone()))
    });
    let Some((headers, home)) =
        places.find(|(folder, _)| folder.join("xrt/xrt_kernel.h").is_file())
    else {
        println!(
            "cargo::error=the feature `xrt` needs XRT's headers: install libxrt-dev, or set XILINX_XRT"
        );
        return;
    };
    let mut shim = cc::Build::new();
    shim.cpp(true).std("c++17").file("src/launch/shim.cpp").include(headers).warnings(false);
    shim.compile("xclmatch_shim");
    for folder in ["lib", "lib64"].map(|name| home.join(name)) {
        if folder.join("libxrt_coreutil.so").exists() {
            println!("cargo::rustc-link-search=native={}", folder.display());
        }
    }
    println!("cargo::rustc-link-lib=xrt_coreutil");
    println!("cargo::rustc-link-lib=uuid");
}
