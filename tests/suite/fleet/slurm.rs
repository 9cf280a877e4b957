//! The commands of `docs/clusters.md` on real Slurm: three nodes with different virtual cards, of which
//! the first has two shells.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use kit::VirtualHost;
use kit::fixtures::binaries;
use kit::shells::{U50, U55C, U55C_OLD, U200};

use crate::project::docs::{blocks, with_command_on_path};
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
fn slurm_sends_each_job_to_a_card_that_fits_and_is_free() {
    kit::needs!(VirtualCards);
    if let Some(why) = obstacle() {
        return skip(why);
    }
    let folder = tempfile::tempdir().unwrap();
    let work = folder.path();
    let nodes = [U50, U200, U55C].map(|shell| VirtualHost::with(&[(CARD, shell)]));
    nodes[0].card("0000:5e:00.1", &U55C_OLD);
    nodes[0].card("0000:af:00.1", &U50);
    // The other nodes have no links, as on a host without udev.
    fs::create_dir(nodes[0].path("dev/dri/by-path")).unwrap();
    for (bus, node) in [("3b", 128), ("5e", 129), ("af", 130)] {
        let link = nodes[0].path(&format!("dev/dri/by-path/pci-0000:{bus}:00.1-render"));
        std::os::unix::fs::symlink(format!("../renderD{node}"), link).unwrap();
    }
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
    let for_old_shell = kit::Xclbin::new(&U55C_OLD, &["vadd"]);
    for_old_shell.write(work.join("bins/old/vadd.xclbin"));
    kit::compile("tests/programs/bare_load.c", &work.join("host"), &["-lOpenCL"]);
    let steps: Vec<String> = blocks("docs/clusters.md")
        .into_iter()
        .filter(|block| block.kind == "sh")
        .map(|block| block.text)
        .collect();
    assert_eq!(steps.len(), 4, "gather, count, label and submit");
    for (name, step) in ["gather", "count", "label", "submit"].iter().zip(steps) {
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
    assert_eq!(read("scan-again.out"), read("scan.out"));
    assert_eq!(read("placed"), "node1 final.xclbin\nnode2 vadd_u50.xclbin\nnode3 kernels.bin\n");
    assert_eq!(
        read("granted"),
        "0000:af:00.1\nnot-granted not-granted ready\nnot-granted not-granted not-granted\n"
    );
    // Each job of the crowd has opened the card that it was told of, and none could have waited.
    let crowd = read("crowd");
    assert_eq!(crowd.lines().count(), 16, "{crowd}");
    assert_eq!(
        crowd.lines().collect::<BTreeSet<_>>(),
        BTreeSet::from([
            "final.xclbin node1 0000:3b:00.1",
            "final.xclbin node1 0000:af:00.1",
            "kernels.bin node3 0000:3b:00.1",
            "old/vadd.xclbin node1 0000:5e:00.1",
            "vadd_u50.xclbin node2 0000:3b:00.1",
        ])
    );
    let loaded = |card: &str, binary: usize| (card.to_owned(), binaries()[binary].1.uuid_text());
    assert_eq!(
        nodes[0].loaded(),
        [
            loaded(CARD, 0),
            ("0000:5e:00.1".into(), for_old_shell.uuid_text()),
            loaded("0000:af:00.1", 0)
        ]
    );
    assert_eq!(nodes[1].loaded(), [loaded(CARD, 1)]);
    assert_eq!(nodes[2].loaded(), [loaded(CARD, 2)]);
    // The documented job ran the host program on the U55C too.
    assert_eq!(nodes[2].downloads().len(), 1 + 1 + 4);
    let features = read("features");
    assert_eq!(features.matches("big-memory,xcl-").count(), 2, "{features}");
    assert!(!features.contains("old-shell") && !features.contains("null"), "{features}");
    // Slurm's daemon lists the site's files in the order of their indexes.
    let order =
        read("slurms-order").replace(&format!("{}/", work.display()), "").replace('\n', " ");
    assert_eq!(
        order,
        "site/other,site/second site/management,/dev/dri/renderD128 /dev/dri/renderD[130-130] "
    );
    assert_eq!(
        read("site-grants"),
        "IDX:0 \nIDX:1 0000:5e:00.1\nIDX:2 0000:3b:00.1\nIDX:3 0000:af:00.1\n"
    );
    assert_eq!([read("heterogeneous"), read("adopted")], ["0000:3b:00.1\n"; 2]);
    assert_eq!(read("unconstrained"), "");
    assert_says(&read("refused"), &["Invalid feature specification"]);
}
