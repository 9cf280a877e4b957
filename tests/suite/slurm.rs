//! The commands of `docs/clusters.md` on real Slurm: three nodes with different virtual cards.

use std::fs;
use std::process::Command;

use kit::VirtualHost;
use kit::fixtures::binaries;
use kit::shells::{U50, U55C, U200};

use crate::docs::{blocks, with_command_on_path};
use crate::support::{CARD, assert_says, run, skip};

/// New network and process namespaces: nothing listens outside, and nothing outlives the test.
fn contained() -> Command {
    let mut command = Command::new("unshare");
    command.args(["--net", "--pid", "--fork", "--kill-child", "--mount-proc"]);
    command
}

fn obstacle() -> Option<&'static str> {
    if !std::path::Path::new("/usr/sbin/slurmctld").exists() {
        Some("Slurm is not installed (Debian's slurm-wlm)")
    } else if !nix::unistd::geteuid().is_root() {
        Some("slurmd needs root")
    } else if !contained().arg("true").status().is_ok_and(|status| status.success()) {
        Some("a private network namespace cannot be made here")
    } else {
        None
    }
}

#[test]
#[ignore = "needs Slurm; scripts/test-release installs it and runs this"]
fn a_job_goes_to_the_node_whose_card_fits() {
    if let Some(why) = obstacle() {
        return skip(why);
    }
    let folder = tempfile::tempdir().unwrap();
    let work = folder.path();
    let nodes = [U50, U200, U55C].map(|shell| VirtualHost::with(&[(CARD, shell)]));
    for (index, node) in nodes.iter().enumerate() {
        // Each node's daemon, and so each of its jobs, runs on that node's virtual host.
        let daemon = node.command("/usr/sbin/slurmd");
        let variables =
            daemon.get_envs().filter_map(|(name, value)| Some((name.display(), value?.display())));
        let exports: String =
            variables.map(|(name, value)| format!("export {name}={value}\n")).collect();
        kit::write(work.join(format!("node{}.env", index + 1)), exports);
        let words = [daemon.get_program()].into_iter().chain(daemon.get_args());
        let words: String = words.map(|word| format!("{}\n", word.display())).collect();
        kit::write(work.join(format!("node{}.daemon", index + 1)), words);
    }
    kit::fixtures::write_binaries(&work.join("bins"));
    kit::compile("tests/programs/bare_load.c", &work.join("host"), &["-lOpenCL"]);
    let steps: Vec<String> = blocks("docs/clusters.md")
        .into_iter()
        .filter(|block| block.kind == "sh")
        .map(|block| block.text)
        .collect();
    assert_eq!(steps.len(), 3, "gather, label and submit");
    for (name, step) in ["gather", "label", "submit"].iter().zip(steps) {
        kit::write(work.join(name), step);
    }

    let mut cluster = contained();
    cluster
        .args(["timeout", "300", "bash"])
        .arg(kit::project().join("tests/programs/slurm.sh"))
        .current_dir(work);
    let ran = run(with_command_on_path(&mut cluster));
    let read = |name: &str| fs::read_to_string(work.join(name)).unwrap_or_default();
    assert_eq!(ran.code, Some(0), "{ran:?}\n{}\n{}", read("slurmctld.log"), read("node1.log"));

    assert_says(&read("scan.out"), &["kernels.bin vadd, vmul 1 card on 1 host"]);
    assert_eq!(read("placed"), "node1 final.xclbin\nnode2 vadd_u50.xclbin\nnode3 kernels.bin\n");
    for (node, (_, binary)) in nodes.iter().zip(binaries()) {
        assert_eq!(node.loaded(), [(CARD.into(), binary.uuid_text())]);
    }
    // The documented job ran the host program on the U55C; the driver saw it open its binary.
    assert_eq!(nodes.map(|node| node.downloads().len()), [1, 1, 2]);
    let features = read("features");
    assert_eq!(features.matches("big-memory,xcl-").count(), 2, "{features}");
    assert!(!features.contains("old-shell") && !features.contains("null"), "{features}");
    assert_eq!(read("unconstrained"), "");
    assert_says(&read("refused"), &["Invalid feature specification"]);
}
