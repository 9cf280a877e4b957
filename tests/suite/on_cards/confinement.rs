//! Confinement, without privilege, with host programs that know nothing of their card.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Child, Command};

use kit::VirtualHost;
use kit::fixtures::{MIXED, NPU, mixed_host, mixed_host_loaded};
use kit::needs;

use super::{equal_cards, job, until};
use crate::support::{NOBODY, Ran, XCLMATCH, on_cards, run, shared_copy};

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
    let mut commands: Vec<Command> =
        (0..4).map(|_| unprivileged(&host, "run --wait 60 --kernel vadd bins -- sh -c")).collect();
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
    needs!(VirtualCards);
    four_at_once("tests/programs/bare_load.c");
}

#[test]
fn programs_that_try_every_device_each_get_their_own_card() {
    needs!(VirtualCards);
    four_at_once("tests/programs/looping_load.c");
}

#[test]
fn the_users_ids_and_other_nodes_stay_as_they_were() {
    needs!(VirtualCards);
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
    assert_eq!(show("", ids), show("--no-confine", ids));
    let nodes = "cd /dev/dri; echo * by-path/*; cat by-path/gpu";
    let expected = "by-path card0 renderD131 renderD200 by-path/gpu by-path/own\na GPU";
    assert_eq!(show("", nodes), expected);
    let everything = show("--no-confine", nodes);
    assert!(everything.contains("renderD128"));
    kit::write(host.path("config/xclmatch/config.toml"), "confine = false");
    assert_eq!(show("", nodes), everything);
    assert_eq!(show("--confine", nodes), expected);
}

#[test]
fn several_confined_cards_are_numbered_from_0_in_xrts_order() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(4);
    kit::compile("tests/programs/bare_load.c", &host.path("bare"), &["-lOpenCL"]);
    let script = "echo {index}; set -- $(echo {bdf} | tr , ' '); ./bare {xclbin} 0 $1 && ./bare {xclbin} 1 $2";
    let ran = run(&mut job(&host, "--count 2 -d 02:00.1 -d 04:00.1", script)).exits(0);
    assert_eq!(
        (ran.out.as_str(), host.opened()),
        ("0,1\n", vec!["0000:02:00.1".into(), "0000:04:00.1".into()])
    );
}

#[test]
fn with_its_binary_loaded_a_confined_job_starts_no_xrt() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    run(&mut on_cards(&host, "load bins")).exits(0);
    let libraries = run(job(&host, "--confine", "true").env("LD_DEBUG", "files")).exits(0).err;
    assert!(libraries.contains("libc.so") && !libraries.contains("libxrt"), "{libraries}");
}

/// Runs the command where the system allows no confinement.
fn forbidden(host: &VirtualHost, words: &str) -> Ran {
    // The limit is that of a user namespace of the test's own. The command gets no capability.
    let script = format!(
        "echo 0 > /proc/sys/user/max_user_namespaces; exec setpriv --bounding-set -all {XCLMATCH} {words}"
    );
    run(host.command("unshare").args(["--user", "--map-root-user", "sh", "-c", &script]))
}

const ADVICE: [&str; 2] = ["cannot confine a command", "user.max_user_namespaces"];

#[test]
fn where_confinement_is_demanded_and_forbidden_nothing_runs_and_doctor_has_said_so() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    for wait in ["0", "60"] {
        forbidden(&host, &format!("run --confine --wait {wait} bins -- touch ran {{bdf}}"))
            .exits(1)
            .complains(&ADVICE);
    }
    assert!(!host.path("ran").exists());
    forbidden(&host, "doctor").exits(0).prints(&ADVICE);
    kit::write(host.path("config/xclmatch/config.toml"), "confine = true");
    forbidden(&host, "doctor").exits(1).prints(&["FAULT confine"]);
}

#[test]
fn without_confinement_a_command_runs_only_if_it_names_its_card_or_can_reach_no_other() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(2);
    for options in ["", "--wait 60"] {
        forbidden(&host, &format!("run {options} bins -- touch ran {{uuid}}"))
            .exits(1)
            .complains(&ADVICE)
            .complains(&["could reach 1 other card", "{index} or {bdf}", "--no-confine"]);
    }
    assert!(!host.path("ran").exists() && host.downloads().is_empty());
    forbidden(&host, "doctor").exits(1).prints(&["FAULT confine"]);

    assert_eq!(forbidden(&host, "run --device 1 bins -- echo {index}").exits(0).out, "1\n");
    forbidden(&host, "run bins -- echo {bdf}").exits(0);
    forbidden(&host, "run --count 2 bins -- true").exits(0);
    forbidden(&host, "run --no-confine bins -- true").exits(0);
    // A container sees every card in sysfs, and has only the nodes that it was given.
    fs::remove_file(host.path("dev/dri/renderD129")).unwrap();
    assert_eq!(forbidden(&host, "run bins -- true").exits(0).err, "");
}

#[test]
fn a_host_with_no_other_device_needs_no_namespace() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let map = |words: &str| run(unprivileged(&host, words).arg("/proc/self/uid_map")).exits(0).out;
    assert_eq!(map("run bins -- cat"), map("run --no-confine bins -- cat"));
}

#[test]
fn when_it_is_turned_off_the_lowest_index_goes_first_and_a_blind_command_gets_a_note() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(3);
    let told = run(&mut job(&host, "--no-confine", "echo {index}")).exits(0);
    assert_eq!((told.out.as_str(), told.err.as_str()), ("0\n", ""));
    run(&mut job(&host, "--no-confine", "true")).exits(0).complains(&["add --confine"]);
    assert_eq!(run(&mut job(&host, "", "true")).exits(0).err, "");
    assert_eq!(run(&mut job(&equal_cards(1).0, "--no-confine", "true")).exits(0).err, "");
}

#[test]
fn a_shortage_of_processes_is_waited_out_or_named_and_never_turns_confinement_off() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(2);
    kit::compile(
        "tests/programs/short_of_processes.c",
        &host.path("short.so"),
        &["-shared", "-fPIC"],
    );
    let short_for = |forks: u32| {
        let script = format!(
            "FAILING_FORKS={forks} LD_PRELOAD=\"$LD_PRELOAD $PWD/short.so\" exec {XCLMATCH} run --no-load -- \\
             sh -c 'echo {{index}} /dev/dri/*'"
        );
        run(host.command("sh").args(["-c", &script]))
    };
    assert_eq!(short_for(1).exits(0).out.split_whitespace().count(), 2);
    let named = short_for(1000).exits(1).complains(&["run out of processes", "ulimit -u"]);
    assert!(named.out.is_empty() && !named.err.contains("container"), "{named:?}");
}
