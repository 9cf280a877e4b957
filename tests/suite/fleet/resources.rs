//! The resources by which Slurm and Kubernetes count cards, and what a job makes of Slurm's grant.

use std::process::Command;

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
    let others = "GRES=fpga:u50:2(IDX:0-1),fpga:u55c:1(IDX:2)";
    let shown = format!(
        "JobId=8 ArrayJobId=7\n Nodes=n1 {others}\n\nJobId=7 ArrayJobId=7\n Nodes=n0 {others}\n Nodes=n1 Mem=0 GRES={resources}"
    );
    let answer = if resources == "down" {
        "echo no answer >&2; false".into()
    } else {
        format!("echo '{shown}'")
    };
    run(&mut job_on(&node(GRES_CONF, &answer), words))
}

/// Returns a node with three cards, on which `scontrol` is this script.
fn node(gres_conf: &str, answer: &str) -> Desk {
    let desk = Desk::new();
    for (bus, shell) in [U50, U50, U55C].iter().enumerate() {
        desk.host.card(&format!("0000:0{}:00.1", bus + 1), shell);
    }
    desk.write("slurm/gres.conf", gres_conf);
    desk.write("slurm/more.conf", "Name=fpga Type=u55c File=/dev/dri/renderD130");
    // Another process writes the script, so that no thread here forks with it open for writing.
    desk.write("script", format!("#!/bin/sh\n{answer}"));
    run(desk.program("cp").args(["script", "scontrol"])).exits(0);
    set_mode(desk.path("scontrol"), 0o755);
    desk
}

fn job_on(desk: &Desk, words: &str) -> Command {
    let mut command = desk.command(words);
    command.envs([
        ("SLURM_JOB_ID", "7"),
        ("SLURMD_NODENAME", "n1"),
        ("SLURM_CONF", "slurm/slurm.conf"),
    ]);
    command.env("PATH", format!("{}:/usr/bin", desk.path("").display()));
    command
}

/// Returns which cards a job may use, such as `-+-` for just the second.
fn usable(command: &mut Command) -> String {
    let states = column(&run(command).json()["devices"], "state");
    states.iter().map(|state| if state == "not-granted" { '-' } else { '+' }).collect()
}

fn scontrol(job: &str, node: &str) -> String {
    format!("case $2 in node) echo 'Gres={node}';; aliases) echo n1;; *) echo '{job}';; esac")
}

#[test]
fn gres_conf_is_read_as_slurm_reads_it_and_its_files_lead_to_their_cards() {
    let [a, b, c] = ["/dev/dri/renderD128", "/dev/dri/renderD129", "/dev/dri/renderD130"];
    let mixed =
        format!("Name=fpga Type=x File={a}\nName=fpga Type=y File={b}\nName=fpga Type=x File={c}");
    for (gres_conf, of_node, granted, wanted) in [
        (
            "Name=fpga File=/dev/xclmgmt256,/dev/xclmgmt512,/dev/xclmgmt768".into(),
            "",
            "fpga:1(IDX:1)",
            "-+-",
        ),
        (
            format!("Name=fpga File=/dev/site/first,/dev/xfpga/dma.qdma.u1.0,{c}"),
            "",
            "fpga:1(IDX:0)",
            "++-",
        ),
        ("Name=fpga File=/dev/xfpga/icap.m512.0".into(), "", "", "+-+"),
        ("Name=fpga File=/dev/intel-fpga-port.0".into(), "", "", "+++"),
        (format!("Name=fpga File=/dev/intel-fpga-port.0,{a},{b}"), "", "fpga:1(IDX:1)", "+-+"),
        (
            format!("Name=fpga MultipleFiles=/dev/xclmgmt256,{a}\nName=fpga Files={b},{c}"),
            "",
            "fpga:1(IDX:1)",
            "-+-",
        ),
        (
            format!("Name = FPGA \\ # first\r\n File=\"{a}\"\nName=fpga File={b},\\\n{c}"),
            "",
            "fpga:1(IDX:2)",
            "--+",
        ),
        (mixed.clone(), "fpga:x:2,fpga:y:1", "fpga:x:1(IDX:1)", "--+"),
        (mixed.clone(), "gpu:1,fpga:y:1(S:0),fpga:x:2", "fpga:x:1(IDX:1)", "+--"),
        (mixed.clone(), "fpga:x:1,fpga:y:1", "fpga:y:1(IDX:1)", "-+-"),
        (mixed.clone(), "fpga:3", "fpga:1(IDX:1)", "-+-"),
        // What cannot be understood grants nothing.
        (mixed, "fpga:x:2,fpga:y:1", "fpga:y:1(IDX:0)", "---"),
        (format!("Name=fpga File={a}\nInclude gone.conf"), "", "fpga:1(IDX:0)", "---"),
        (format!("Name=fpga {a}"), "", "fpga:1(IDX:0)", "---"),
    ] {
        let desk =
            node(&gres_conf, &scontrol(&format!("JobId=7\n Nodes=n1 GRES={granted}"), of_node));
        std::fs::create_dir(desk.path("dev/site")).unwrap();
        std::os::unix::fs::symlink("../dri/renderD128", desk.path("dev/site/first")).unwrap();
        assert_eq!(usable(&mut job_on(&desk, "devices --json")), wanted, "{gres_conf}");
        assert_eq!(run(&mut job_on(&desk, "devices")).err.contains("warning"), wanted == "---");
    }
}

#[test]
fn a_part_of_a_heterogeneous_job_and_an_adopted_session_keep_to_their_grant() {
    let parts =
        "JobId=7 HetJobId=7\n Nodes=n0 GRES=\nJobId=8 HetJobId=7\n Nodes=n1 GRES=fpga:u50:1(IDX:0)";
    let desk = node(GRES_CONF, &scontrol(parts, ""));
    let mut command = job_on(&desk, "devices --json");
    assert_eq!(usable(&mut command), "-+-");
    assert_eq!(usable(command.env_remove("SLURMD_NODENAME")), "-+-");
    assert_eq!(usable(command.env_remove("SLURM_JOB_ID")), "+++");
    desk.write(
        "proc/self/cgroup",
        "0::/system.slice/slurmstepd.scope/job_7/step_extern/user/task_0\n",
    );
    assert_eq!(usable(&mut command), "-+-");
}

#[test]
fn a_shell_that_the_device_plugin_does_not_offer_gets_a_warning() {
    let desk = Desk::mixed();
    let words = ["device plugin offers no card with the shell xilinx_u200_xdma_201830_2"];
    desk.run("fleet labels --format nfd").exits(0).complains(&words);
    desk.run("fleet constraint --format kubernetes bins/vadd_u50.xclbin")
        .exits(0)
        .complains(&words);
    assert_eq!(desk.run("fleet constraint --format kubernetes bins/kernels.bin").exits(0).err, "");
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
    in_job("down", "run --no-load --no-confine -- true")
        .exits(1)
        .complains(&["`scontrol` cannot tell", "no answer"]);
}
