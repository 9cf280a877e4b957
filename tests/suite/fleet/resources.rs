//! The resources by which Slurm and Kubernetes count cards, and what a job makes of Slurm's grant.

use kit::shells::{F1, U50, U55C, U55C_OLD, U200, U250_SHELL};
use kit::{Shell, Xclbin, kind};

use crate::support::{Desk, Ran, column, run, set_mode};

#[test]
fn a_card_and_its_binary_arrive_at_one_type_and_the_plugins_name() {
    let namesake = Shell { interfaces: &["abcdef0123456789abcdef0123456789"], logic: "ab", ..U50 };
    let u30 = Shell {
        name: "xilinx_u30_gen3x4_base_2",
        platform: "xilinx_u30_gen3x4_2_202020_1",
        part: "xcu30",
        ..namesake
    };
    for (shell, kind, name) in [
        (U50, "u50_16e2362f", "xilinx_u50_gen3x16_xdma_base_5-0"),
        (namesake, "u50_abcdef01", "xilinx_u50_gen3x16_xdma_base_5-0"),
        (U55C_OLD, "u55c_738f93f1", "xilinx_u55c_gen3x16_xdma_base_2-0"),
        (U200, "u200_ts1561465320", "xilinx_u200_xdma_201830_2-1561465320"),
        (U250_SHELL, "u250_a8880c23", "xilinx_u250_gen3x16_xdma_shell_4_1-0"),
        (u30, "u30_abcdef01", "ama_u30"),
        (F1, "aws_vu9p_f1", "xilinx_aws-vu9p-f1_shell-v04261818_201920_3-43981"),
    ] {
        let desk = Desk::with_card(&shell);
        let mut binary = Xclbin::new(&shell, &["vadd"]);
        if shell.name == F1.name {
            binary = binary.with(kind::BITSTREAM, "agfi-0123456789abcdef0");
        }
        binary.write(desk.path("a"));
        desk.write("cards.json", desk.run("devices --json").out);
        assert_eq!(column(&desk.json("fleet gres")["gres"], "type"), [kind]);
        for cards in ["", "--cards cards.json"] {
            let request = desk.run(&format!("fleet constraint --format gres --count 2 a {cards}"));
            assert_eq!(request.exits(0).out, format!("fpga:{kind}:2\n"));
        }
        let limits =
            desk.run("fleet constraint --format kubernetes-resources a --cards cards.json");
        assert_eq!(limits.exits(0).out, format!("resources:\n  limits:\n    amd.com/{name}: 1\n"));
    }
}

#[test]
fn a_request_that_would_be_a_guess_is_refused() {
    let desk = Desk::mixed();
    desk.run("fleet constraint --format gres bins/final.xclbin bins/kernels.bin")
        .exits(2)
        .complains(&["fit several: u50_16e2362f, u55c_b7ac1abe"]);
    let unlisted = Shell { interfaces: &["abcdef0123456789abcdef0123456789"], ..U50 };
    Xclbin::new(&unlisted, &["vadd"]).write(desk.path("a"));
    desk.run("fleet constraint --format kubernetes-resources a").exits(1).complains(&["--cards"]);
    desk.run("fleet constraint --format kubernetes a")
        .exits(0)
        .complains(&["gives the pod no card"]);
    Xclbin::npu(4, 3).write(desk.path("npu"));
    desk.run("fleet constraint --format gres npu").exits(1).complains(&["only Alveo and AWS"]);
    desk.run("fleet gres --shell xilinx_u200_xdma_201830_2")
        .exits(2)
        .complains(&["devices --json"]);
    // An inventory may come from anywhere, and must not add a line to gres.conf.
    let inventory =
        desk.run("devices --json").out.replace("renderD128", "renderD128 Count=9\\nName=gpu");
    desk.write("cards.json", inventory);
    assert_eq!(desk.run("fleet gres --cards cards.json").exits(2).out, "");
}

const GRES_CONF: &str = "
# NodeName=n1 Name=fpga Type=old File=/dev/dri/renderD131
NodeName=n0 Name=fpga Type=u50 File=/dev/dri/renderD130
NodeName=n1 Name=gpu File=/dev/nvidia0\r
nodename=n1,n7 name=fpga Type=u50 File=/dev/dri/renderD129,/dev/dri/by-path/pci-0000:01:00.1-render # two\r
Include more.conf
";

/// Runs a command in job 7 on a node with three cards, where `scontrol` shows these resources.
fn in_job(resources: &str, words: &str) -> Ran {
    let desk = Desk::new();
    for (bus, shell) in [U50, U50, U55C].iter().enumerate() {
        desk.host.card(&format!("0000:0{}:00.1", bus + 1), shell);
    }
    desk.write("slurm/gres.conf", GRES_CONF);
    desk.write("slurm/more.conf", "Name=fpga Type=u55c File=/dev/dri/renderD130");
    let others = "GRES=fpga:u50:2(IDX:0-1),fpga:u55c:1(IDX:2)";
    let shown = format!(
        "JobId=8 ArrayJobId=7\n Nodes=n1 {others}\n\nJobId=7 ArrayJobId=7\n Nodes=n0 {others}\n Nodes=n1 Mem=0 GRES={resources}"
    );
    let answer = if resources == "down" {
        "echo no answer >&2; false".into()
    } else {
        format!("echo '{shown}'")
    };
    // Another process writes the script, so that no thread here forks with it open for writing.
    desk.write("script", format!("#!/bin/sh\n{answer}"));
    run(desk.program("cp").args(["script", "scontrol"])).exits(0);
    set_mode(desk.path("scontrol"), 0o755);
    let mut command = desk.command(words);
    command.envs([
        ("SLURM_JOB_ID", "7"),
        ("SLURMD_NODENAME", "n1"),
        ("SLURM_CONF", "slurm/slurm.conf"),
    ]);
    run(command.env("PATH", format!("{}:/usr/bin", desk.path("").display())))
}

#[test]
fn a_job_has_just_the_cards_that_slurm_shows_for_it_on_this_node() {
    let no = "not-granted";
    for (resources, states) in [
        ("fpga:u50:1(IDX:0)", [no, "ready", no]),
        ("gpu:1(IDX:0),fpga:u50:1(IDX:1)", ["ready", no, no]),
        ("fpga:u50:2(IDX:0-1),fpga:u55c:0(IDX:N/A)", ["ready", "ready", no]),
        ("fpga:2(IDX:0,2)", [no, "ready", "ready"]),
        ("", [no, no, no]),
    ] {
        assert_eq!(column(&in_job(resources, "devices --json").json()["devices"], "state"), states);
    }
    in_job("fpga:u50:1(IDX:0)", "run --no-load --no-confine -- echo {bdf}")
        .exits(0)
        .prints(&["02:00.1"]);
    in_job("", "run --no-load --no-confine --wait 1h -- true")
        .exits(1)
        .complains(&["Slurm has not granted"]);
    in_job("", "fleet gres").exits(0).prints(&["Gres=fpga:u50_16e2362f:2,fpga:u55c_b7ac1abe:1"]);
    in_job("fpga:u55c:1(IDX:0)", "devices")
        .complains(&["gres.conf: Slurm has granted card 0 of the type u55c"]);
    in_job("down", "devices").complains(&["`scontrol` cannot tell", "no answer"]);
}
