//! `run --confine`, without privilege, with host programs that know nothing of their card.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Child, Command};

use kit::VirtualHost;
use kit::fixtures::{MIXED, NPU, mixed_host, mixed_host_loaded};

use super::{equal_cards, job, until};
use crate::support::{NOBODY, on_cards, run, shared_copy};

/// Returns the command, as a user with no privilege.
fn unprivileged(host: &VirtualHost, words: &str) -> Command {
    let copy = host.path("xclmatch");
    if !copy.exists() {
        shared_copy(&host.host.root);
    }
    let is_root = nix::unistd::geteuid().is_root();
    let mut command = if is_root { host.command_of(NOBODY, copy) } else { host.command(copy) };
    command.args(words.split_whitespace());
    command
}

/// Runs four jobs at once, and checks that each program touched its own card and no other.
fn four_at_once(source: &str) {
    let host = mixed_host();
    host.npu(NPU);
    kit::compile(source, &host.path("program"), &["-lOpenCL"]);
    // Each holds its card until all four have one.
    let script = format!(
        "touch on.{{bdf}}; [ $(ls on.* | wc -l) = 4 ] && touch all; {}
         echo {{bdf}} {{index}} $$ >> jobs; exec ./program {{xclbin}} 0",
        until("all")
    );
    let mut commands: Vec<Command> = (0..4)
        .map(|_| unprivileged(&host, "run --confine --wait 60 --kernel vadd bins -- sh -c"))
        .collect();
    let jobs: Vec<Child> =
        commands.iter_mut().map(|job| job.arg(&script).spawn().unwrap()).collect();
    for mut job in jobs {
        assert!(job.wait().unwrap().success());
    }

    let jobs = fs::read_to_string(host.path("jobs")).unwrap();
    let opens = host.journal("open");
    let mut cards = BTreeSet::new();
    for line in jobs.lines() {
        let [card, index, pid] = line.split(' ').collect::<Vec<_>>().try_into().unwrap();
        let touched: BTreeSet<&str> =
            opens.iter().filter(|open| open[1] == pid).map(|open| open[0].as_str()).collect();
        assert_eq!((index, touched), ("0", BTreeSet::from([card])));
        cards.insert(card);
    }
    assert_eq!(cards, MIXED.iter().map(|(card, _)| *card).collect());
    assert_eq!(host.loaded(), mixed_host_loaded());
}

#[test]
fn programs_that_take_device_0_each_get_their_own_card() {
    four_at_once("tests/programs/bare_load.c");
}

#[test]
fn programs_that_try_every_device_each_get_their_own_card() {
    four_at_once("tests/programs/looping_load.c");
}

#[test]
fn the_users_ids_and_other_nodes_stay_as_they_were() {
    let host = mixed_host();
    kit::write(host.path("dev/dri/card0"), "a GPU");
    kit::write(host.path("dev/dri/renderD200"), "");
    fs::create_dir(host.path("dev/dri/by-path")).unwrap();
    for (link, node) in [("gpu", "card0"), ("other", "renderD128"), ("own", "renderD131")] {
        std::os::unix::fs::symlink(format!("../{node}"), host.path("dev/dri/by-path").join(link))
            .unwrap();
    }
    let show = |options: &str, script: &str| {
        let words = format!("run --kernel vmul bins {options} -- sh -c");
        run(unprivileged(&host, &words).arg(script)).exits(0).out
    };
    let ids = "id -u; id -g; grep CapEff /proc/self/status";
    assert_eq!(show("--confine", ids), show("", ids));
    let nodes = "cd /dev/dri; echo * by-path/*; cat by-path/gpu";
    let expected = "by-path card0 renderD131 renderD200 by-path/gpu by-path/own\na GPU";
    assert_eq!(show("--confine", nodes), expected);
    kit::write(host.path("config/xclmatch/config.toml"), "confine = true");
    assert_eq!(show("", nodes), expected);
}

#[test]
fn several_confined_cards_are_numbered_from_0_in_xrts_order() {
    let (host, _) = equal_cards(4);
    kit::compile("tests/programs/bare_load.c", &host.path("bare"), &["-lOpenCL"]);
    let script = "echo {index}; set -- $(echo {bdf} | tr , ' '); ./bare {xclbin} 0 $1 && ./bare {xclbin} 1 $2";
    let ran = run(&mut job(&host, "--confine --count 2 -d 02:00.1 -d 04:00.1", script)).exits(0);
    assert_eq!(
        (ran.out.as_str(), host.opened()),
        ("0,1\n", vec!["0000:02:00.1".into(), "0000:04:00.1".into()])
    );
}

#[test]
fn with_its_binary_loaded_a_confined_job_starts_no_xrt() {
    let (host, _) = equal_cards(1);
    run(&mut on_cards(&host, "load bins")).exits(0);
    let libraries = run(job(&host, "--confine", "true").env("LD_DEBUG", "files")).exits(0).err;
    assert!(libraries.contains("libc.so") && !libraries.contains("libxrt"), "{libraries}");
}

#[test]
fn where_namespaces_are_forbidden_nothing_runs_and_doctor_has_said_so() {
    let (host, _) = equal_cards(1);
    // The limit is that of a user namespace of the test's own. The command gets no capability.
    let forbidden = |words: &str| {
        let script = format!(
            "echo 0 > /proc/sys/user/max_user_namespaces; exec setpriv --bounding-set -all {} {words}",
            crate::support::XCLMATCH
        );
        run(host.command("unshare").args(["--user", "--map-root-user", "sh", "-c", &script]))
    };
    let advice = ["cannot confine a command", "user.max_user_namespaces"];
    for wait in ["0", "60"] {
        forbidden(&format!("run --confine --wait {wait} bins -- touch ran"))
            .exits(1)
            .complains(&advice);
    }
    assert!(!host.path("ran").exists());
    forbidden("doctor").exits(0).prints(&advice);
    kit::write(host.path("config/xclmatch/config.toml"), "confine = true");
    forbidden("doctor").exits(1).prints(&["FAULT confine"]);
}

#[test]
fn without_it_the_lowest_index_goes_first_and_a_blind_command_gets_a_note() {
    let (host, _) = equal_cards(3);
    let told = run(&mut job(&host, "", "echo {index}")).exits(0);
    assert_eq!((told.out.as_str(), told.err.as_str()), ("0\n", ""));
    run(&mut job(&host, "", "true")).exits(0).complains(&["add --confine"]);
    assert_eq!(run(&mut job(&host, "--confine", "true")).exits(0).err, "");
    assert_eq!(run(&mut job(&equal_cards(1).0, "", "true")).exits(0).err, "");
}
