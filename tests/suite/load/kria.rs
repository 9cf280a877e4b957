//! A made-up KV260, with apps that a stand-in for dfx-mgr loads.

use std::fs;
use std::process::Command;

use kit::{Shell, Xclbin, kind};

use crate::support::{Desk, Ran, run};

pub const KV260: Shell = Shell::timestamped("xilinx_kv260_base_202310_1", "xck26", 0);
pub const TREE: &str = "sys/firmware/devicetree/base";
pub const APPS: &str = "lib/firmware/xilinx";

/// Returns a binary with no logic of its own, as Kria apps have.
pub fn metadata_only(kernels: &[&str]) -> Xclbin {
    Xclbin { mode: 0, ..Xclbin::new(&KV260, kernels) }.without(kind::BITSTREAM)
}

pub struct Kria {
    pub desk: Desk,
}

impl Kria {
    /// It has no app loaded, and only the one installed that it comes with, which has no zocl.
    pub fn new(dfx_release: &str) -> Self {
        let kria = Self { desk: Desk::new() };
        let compatible = "xlnx,zynqmp-sk-kv260-rev1\0xlnx,zynqmp-sk-kv260\0xlnx,zynqmp\0";
        kria.desk.write(format!("{TREE}/compatible"), compatible);
        kria.desk.write("virtual/dfx-release", dfx_release);
        fs::create_dir_all(kria.desk.path("sys/class/drm")).unwrap();
        fs::create_dir_all(kria.desk.path("tools")).unwrap();
        let client = kit::project().join("tests/programs/dfx-mgr-client");
        fs::copy(client, kria.desk.path("tools/dfx-mgr-client")).unwrap();
        kria.write_firmware("k26-starter-kits", "k26_starter_kits.bit.bin", "");
        kria
    }

    pub fn install(&self, app: &str, binary: &[u8]) {
        self.install_with_firmware(app, &format!("{app}.bit.bin"), binary);
    }

    pub fn install_with_firmware(&self, app: &str, firmware: &str, binary: &[u8]) {
        self.write_firmware(app, firmware, r#"zyxclmm_drm { compatible = "xlnx,zocl"; };"#);
        self.desk.write(format!("{APPS}/{app}/{app}.xclbin"), binary);
    }

    fn write_firmware(&self, app: &str, firmware: &str, more_nodes: &str) {
        self.desk.write(format!("{APPS}/{app}/{firmware}"), "firmware");
        let source =
            format!(r#"/dts-v1/; / {{ f {{ firmware-name = "{firmware}"; }}; {more_nodes} }};"#);
        let source = self.desk.write("app.dts", source);
        let overlay = format!("{APPS}/{app}/app.dtbo");
        run(self.desk.program("dtc").args(["-O", "dtb", "-o", &overlay]).arg(source)).exits(0);
    }

    /// Gives a command the board's tools.
    pub fn with_tools<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        let path = format!("{}:/usr/bin:/bin", self.desk.path("tools").display());
        command.env("PATH", path).env("BOARD_ROOT", &self.desk.host.root)
    }

    pub fn run(&self, words: &str) -> Ran {
        run(self.with_tools(&mut self.desk.command(words)))
    }

    /// Loads an app as its user would, with either release's option.
    pub fn load(&self, app: &str) {
        for option in ["-load", "-loadByName"] {
            run(self.with_tools(&mut self.desk.program("dfx-mgr-client")).args([option, app]));
        }
        assert_eq!(self.loaded().as_deref(), Some(app));
        fs::remove_file(self.desk.path("virtual/dfx-calls")).unwrap();
    }

    /// Returns the app that dfx-mgr has loaded.
    pub fn loaded(&self) -> Option<String> {
        Some(fs::read_to_string(self.desk.path("virtual/dfx-app")).ok()?.trim().to_owned())
    }

    /// Returns the arguments of each call of the client since [`Self::load`].
    pub fn calls(&self) -> Vec<String> {
        let calls = fs::read_to_string(self.desk.path("virtual/dfx-calls")).unwrap_or_default();
        calls.lines().map(str::to_owned).collect()
    }
}
