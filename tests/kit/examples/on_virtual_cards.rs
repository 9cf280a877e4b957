//! The program behind `scripts/on-virtual-cards`. It runs a command on four fresh virtual cards, in a
//! folder that holds the fixture binaries as `bins`, and a free-running and a user-managed kernel in
//! `unstarted`. `--npu` adds an NPU, a binary for it in `npu`, and two in `designs`, of which `gemm` has
//! instructions for another generation. `--strix` adds a later NPU in its place, and a full ELF in
//! `programs`. With `--loaded`, it fails unless the command leaves `vadd` on
//! every card. The files of `kit::launch_cases` are there too.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;

use kit::companions::mlir_aie;
use kit::instructions::Stream;
use kit::shells::U55C;
use kit::{Kernel, Xclbin};

fn main() -> ExitCode {
    kit::Need::VirtualCards.demand();
    let mut words = std::env::args().skip(1).peekable();
    let host = kit::fixtures::mixed_host();
    let unstarted = [("filter", "ap_ctrl_none"), ("counter", "user_managed")]
        .map(|(name, protocol)| Kernel { protocol, ..Kernel::new(name).args(&["int count"]) });
    Xclbin::holding(&U55C, unstarted).write(host.path("unstarted/kernels.xclbin"));
    kit::launch_cases::write_for_cards(&host.path("launch"));
    if words.next_if_eq("--npu").is_some() {
        kit::launch_cases::write_for_npu(&host.path(""));
        host.npu(kit::fixtures::NPU);
        Xclbin::npu(4, 3).write(host.path("npu/npu1.xclbin"));
        for (design, name) in ["vadd", "gemm"].into_iter().enumerate() {
            mlir_aie(3, design).write(host.path(&format!("designs/{name}/final.xclbin")));
            kit::write(
                host.path(&format!("designs/{name}/insts.bin")),
                Stream::vadd(3 + design as u8, 64).long(),
            );
        }
    }
    if words.next_if_eq("--strix").is_some() {
        host.strix(kit::fixtures::NPU);
        kit::write(host.path("programs/vadd.elf"), kit::assembler::full_vadd(64));
    }
    let must_load = words.next_if_eq("--loaded").is_some();
    let mut command = host.command(words.next().expect("give a command"));
    let status = command.args(words).status().expect("it starts");
    let loaded = host.loaded();
    if must_load {
        assert_eq!(loaded, kit::fixtures::mixed_host_loaded());
    }
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
