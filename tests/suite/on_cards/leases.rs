//! Choosing a free card, the lease on it, and who has it.

use std::collections::BTreeSet;
use std::process::Command;

use kit::fixtures::{MIXED, NPU, mixed_host};
use kit::shells::U50;
use kit::{VirtualHost, Xclbin, needs};
use nix::sys::signal::Signal;
use serde_json::json;
use xclmatch::{Config, ErrorKind, Request};

use super::{await_waiters, equal_cards, is_gone, job, lease, signal, start};
use crate::support::{
    CARD, Desk, XCLMATCH, assert_says, column, eventually, on_cards, on_virtual_cards, run,
    set_mode, shared_copy, unprivileged, verdicts,
};

#[test]
fn the_index_is_xrts_own_and_the_card_is_ready_and_free_for_the_command() {
    needs!(VirtualCards);
    let host = mixed_host();
    host.card("0000:c0:00.1", &U50).set("ready", "0x0");
    kit::compile("tests/programs/bare_load.c", &host.path("bare"), &["-lOpenCL"]);
    Xclbin { mhz: 1, ..Xclbin::new(&U50, &["vadd"]) }.write(host.path("another"));
    for (card, _) in MIXED {
        let script =
            "grep -q {uuid} sys/bus/pci/devices/{bdf}/xclbinuuid && ./bare {xclbin} {index} {bdf}";
        run(&mut job(&host, &format!("--device {card}"), script)).exits(0);
    }
    // Swapping the binary is refused while anything holds a context.
    run(&mut job(&host, "--device u50", "./bare another {index} {bdf}")).exits(0);
    assert_eq!(host.loaded().len(), 5);
}

#[test]
fn a_bare_number_selects_by_xrts_index_which_devices_shows() {
    needs!(VirtualCards);
    let host = mixed_host();
    host.card("0000:c0:00.1", &U50).set("ready", "0x0");
    host.npu(NPU);
    let all = run(&mut on_cards(&host, "devices --all --json")).exits(0).json();
    let in_xrts_order = column(&all["platforms"][1]["devices"], "address");
    for (index, address) in in_xrts_order.iter().take(4).enumerate() {
        let one = run(&mut on_cards(&host, &format!("devices --json --device {index}"))).exits(0);
        assert_eq!(column(&one.json()["devices"], "id"), [address.as_str()]);
    }
    assert_eq!(column(&all["devices"], "index")[3..5], ["null", "4"]);
    run(&mut on_cards(&host, "devices --all")).exits(0).prints(&["LOADED INDEX"]);
    run(&mut on_cards(&host, "check bins/vadd_u50.xclbin --device 0"))
        .exits(1)
        .prints(&["fix: link it"]);
    run(&mut on_cards(&host, "devices --device 9"))
        .exits(2)
        .complains(&["no device is `9`", "index 0"]);
}

#[test]
fn devices_and_refusals_name_the_holder_and_no_verdict_depends_on_it() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let (mut holder, _) = start(&mut job(&host, "", "echo ready; cat # --token=secret"));
    let mut waiter = job(&host, "--wait 60", "true").spawn().unwrap();
    await_waiters(&host, 1);
    let lease = lease(&host, 0);
    let user = run(Command::new("id").arg("-un")).out;
    assert_eq!((&lease["pid"], &lease["user"]), (&holder.id().into(), &user.trim().into()));
    assert_eq!(lease["command"], "sh");
    for words in ["devices", "devices --json", "scan bins --json", "find bins", "run bins -- true"]
    {
        let ran = run(&mut on_cards(&host, words));
        assert!(!format!("{ran:?}").contains("secret"), "{ran:?}");
    }
    assert!(lease["since"].as_u64().unwrap() > 1_700_000_000);
    let named = format!("process {} of {}", holder.id(), user.trim());
    run(&mut on_cards(&host, "devices")).prints(&["leased", &named, "1 job waits"]);
    run(&mut job(&host, "", "true")).exits(1).complains(&[&named]);

    kit::write(host.path("saved"), run(&mut on_cards(&host, "devices --json")).out);
    let saved = run(&mut on_cards(&host, "check bins --cards saved --json")).exits(0);
    assert_eq!(verdicts(&saved.json()), ["compatible interface-uuid"]);
    assert_eq!(column(&saved.json()["devices"], "state"), ["leased"]);
    run(&mut on_cards(&host, "find bins --cards saved")).exits(0);
    assert!(holder.wait().unwrap().success() && waiter.wait().unwrap().success());
}

#[test]
fn an_inventory_that_calls_a_leased_card_ready_opens_whole() {
    let desk = Desk::with_card(&U50);
    let mut saved = desk.json("devices");
    let lease = json!({"pid": 7, "user": "me", "command": "host -n 3", "since": 1, "waiting": 2});
    saved["devices"][0]["lease"] = lease.clone();
    desk.write("saved.json", saved.to_string());
    let read = &desk.json("devices --cards saved.json")["devices"][0];
    assert_eq!((&read["state"], &read["lease"]), (&json!("leased"), &lease));
    Xclbin::new(&U50, &["vadd"]).write(desk.path("a"));
    desk.run("check a --cards saved.json --every-device").exits(0);
}

#[test]
fn a_lease_that_has_ended_or_is_made_up_grants_nothing() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(2);
    let on = |card: &str, script| job(&host, &format!("--device {card}"), script);
    let ended = run(&mut on(&cards[0], "echo $XCLMATCH_LEASE")).exits(0).out;
    let (mut first, _) = start(&mut on(&cards[0], "echo ready; cat"));
    let (mut second, live) = start(&mut on(&cards[1], "echo $XCLMATCH_LEASE; cat"));
    for claim in [
        ended.trim().to_owned(),
        format!("{} 1", cards[0]),
        format!("{} {}", cards[0], first.id()),
        live.replace(&cards[1], &cards[0]),
    ] {
        run(on(&cards[0], "true").env("XCLMATCH_LEASE", claim))
            .exits(1)
            .complains(&["another job holds its lease"]);
    }
    run(on(&cards[1], "true").env("XCLMATCH_LEASE", live)).exits(0);
    assert!(first.wait().unwrap().success() && second.wait().unwrap().success());
}

/// Returns the command in a container with a network and a mount of sysfs of its own. An overlay is
/// to a made-up sysfs what a second mount is to a real one: other inodes, with the same numbers.
fn in_container(host: &VirtualHost, words: &str) -> Command {
    let script = format!(
        "mkdir -p empty; mount -t overlay -o lowerdir=$PWD/sys:$PWD/empty none /sys; exec {XCLMATCH} {words}"
    );
    let mut command = host.command("unshare");
    command.args(["-rnmpf", "--mount-proc", "sh", "-ec", &script]);
    command
}

#[test]
fn containers_with_their_own_network_and_sysfs_share_one_lease() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(2);
    run(&mut on_cards(&host, "load bins")).exits(0);
    let hold = "run bins -- sh -c 'echo {bdf}; cat'";
    let (mut first, first_card) = start(&mut in_container(&host, hold));
    let (mut second, second_card) = start(&mut in_container(&host, hold));
    assert_eq!(BTreeSet::from([first_card, second_card]), cards.into_iter().collect());
    run(&mut in_container(&host, "run --busy-exit-code 75 bins -- true")).exits(75);
    run(&mut job(&host, "--busy-exit-code 75", "true")).exits(75);

    let mut waiter = in_container(&host, "run --wait 60 bins -- true").spawn().unwrap();
    assert!(first.wait().unwrap().success() && waiter.wait().unwrap().success());
    assert!(second.wait().unwrap().success());
}

#[test]
fn two_made_up_hosts_do_not_share_a_lease() {
    let binary = Xclbin::new(&U50, &["vadd"]);
    let [first, second] = [Desk::new(), Desk::new()];
    for desk in [&first, &second] {
        desk.host.card(CARD, &U50);
        binary.write(desk.path("a"));
    }
    let select = |desk: &Desk| {
        let config = Config::load(None, Some(&desk.host.root)).unwrap();
        Request::new("vadd").path(desk.path("a")).config(config).select()
    };
    let _held = select(&first).unwrap();
    assert!(select(&second).is_ok());
    assert_eq!(select(&first).unwrap_err().kind(), ErrorKind::Busy);
}

#[test]
fn the_key_of_a_cards_lease_is_that_of_earlier_releases() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let script = "stat -Lc %i /sys/bus/pci/devices; cat /proc/net/unix";
    let shown = run(&mut job(&host, "", script)).exits(0).out;
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let fnv =
        format!("0 {}", shown.lines().next().unwrap()).bytes().fold(0xcbf2_9ce4_8422_2325, step);
    assert_says(&shown, &[&format!("@xclmatch/{:x}/holds/", (fnv % (1 << 54)) ^ 0x101)]);
}

#[test]
fn no_verb_loads_or_hands_over_the_devices_of_an_inventory() {
    let desk = Desk::with_card(&U50);
    let config = Config::load(None, Some(&desk.host.root)).unwrap();
    let saved = xclmatch::Inventory::host(&config);
    let binary = Xclbin::new(&U50, &["vadd"]).write(desk.path("a"));
    let request = Request::new("vadd").path(binary).config(config).inventory(saved);
    let helper = xclmatch::backend::XrtHelper::default();
    let observer = &mut xclmatch::scan::Progress::default();
    let count = std::num::NonZeroUsize::MIN;
    let job =
        xclmatch::load::JobSettings { name: None, count, program_folder: None, time_limit: None };
    assert!(request.select().is_ok() && request.plan_rollout(observer).is_ok());
    for refusal in [
        request.load().err(),
        request.roll_out(&helper, observer).err(),
        request.hand_over(&job, &helper, observer, |_| Ok(())).err(),
        request.hand_over_unloaded(&job).err(),
    ] {
        assert_says(refusal.unwrap().message(), &["saved devices cannot be loaded"]);
    }
}

#[test]
fn find_names_no_leased_card_except_to_the_job_that_has_it() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(2);
    let found = || column(&run(&mut on_cards(&host, "find bins --json")).json()["devices"], "id");
    let (mut first, _) = start(&mut job(&host, "--device 01:00.1", "echo ready; cat"));
    assert_eq!(found(), [cards[1].as_str()]);
    let (mut second, own) = start(&mut job(&host, "", &format!("{XCLMATCH} find bins; cat")));
    assert_eq!(own, "bins/a");
    let busy = run(&mut on_cards(&host, "find bins --busy-exit-code 75")).exits(75);
    assert_eq!(busy.complains(&["another job holds its lease"]).out, "");
    assert!(first.wait().unwrap().success() && second.wait().unwrap().success());
}

#[test]
fn a_request_without_leases_takes_no_card_from_a_job_and_names_it_in_a_warning() {
    let set_up = || equal_cards(2).0;
    on_virtual_cards(set_up, |host| {
        let (mut holder, _) = start(&mut job(host, "--device 01:00.1", "echo ready; cat"));
        Xclbin::new(&U50, &["fft"]).write(host.path("other"));
        for takes_leases in [true, false] {
            let request = Request::new("fft").path("other").lease(takes_leases);
            assert_eq!(request.select().unwrap().len(), 1);
            let cards = request.load().unwrap();
            assert_eq!((cards.len(), cards[0].device().id.as_str()), (1, "0000:02:00.1"));
            assert_says(cards.warnings[0].message(), &["0000:01:00.1 was left out", "its lease"]);
        }
        assert!(holder.wait().unwrap().success());
    });
}

#[test]
fn the_systems_bans_hold_under_a_sysroot_and_with_a_config_from_code() {
    needs!(VirtualCards);
    // The test runs itself again, on a host whose /etc has the ban.
    if VirtualHost::around().is_some() {
        let error = Request::new("vadd").path("bins").config(Config::default()).select();
        return assert_says(&error.unwrap_err().to_string(), &["banned by /etc/xclmatch"]);
    }
    let (host, _) = equal_cards(1);
    kit::write(host.path("system/xclmatch/config.toml"), "[[ban]]\nname = 'u50'\n");
    let test = std::thread::current().name().unwrap().to_owned();
    let with_system_config = |program: &str| {
        let script =
            format!("cp /etc/ld.so.cache system; mount --bind system /etc; exec {program}");
        run(host.command("unshare").args(["-rm", "sh", "-ec", &script]))
    };
    with_system_config(&format!("{XCLMATCH} load bins --sysroot .")).exits(1).prints(&["banned"]);
    assert_eq!(host.downloads(), []);
    let this_program = std::env::current_exe().unwrap();
    with_system_config(&format!("{} --exact {test}", this_program.display())).prints(&["1 passed"]);
}

#[test]
fn a_lease_keeps_no_node_open() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let script = "stat -L -c 'open %d %i' /proc/[0-9]*/fd/* 2>/dev/null; stat -c 'node %d %i' /dev/dri/renderD128";
    let listing = run(&mut job(&host, "", script)).exits(0).out;
    let node = listing.lines().find_map(|line| line.strip_prefix("node ")).unwrap();
    assert!(listing.contains("\nopen ") && !listing.contains(&format!("open {node}\n")));
}

#[test]
fn the_lease_holds_against_run_and_load_and_ends_on_sigkill() {
    needs!(VirtualCards);
    let host = VirtualHost::with(&[(CARD, U50)]);
    Xclbin::new(&U50, &["vadd"]).write(host.path("bins/a"));
    Xclbin::new(&U50, &["fft"]).write(host.path("other"));
    let (mut holder, pid) = start(&mut job(&host, "", "echo $$; cat; true"));
    run(&mut job(&host, "--wait 0.2", "true")).exits(1).complains(&["another job holds its lease"]);
    run(&mut on_cards(&host, "load other"))
        .exits(1)
        .prints(&["skipped", "another job holds its lease"]);

    let _input = holder.stdin.take();
    signal(&holder, Signal::SIGKILL);
    holder.wait().unwrap();
    run(&mut job(&host, "--wait 60", "true")).exits(0);
    eventually("the command ends with its lease", || is_gone(&pid));
    assert_eq!(host.loaded().len(), 1);
}

#[test]
fn the_lease_holds_across_users() {
    needs!(VirtualCards);
    let host = mixed_host();
    set_mode(host.path("dev/dri/renderD128"), 0o666);
    let (mut holder, _) = start(&mut job(&host, "--device 3b:00.1", "echo ready; cat"));
    let mut other = Command::new(shared_copy(&host.host.root));
    other
        .current_dir(&host.host.root)
        .args("run --kernel vadd bins --sysroot . --device 3b:00.1 -- true".split(' '));
    run(unprivileged(&mut other)).exits(1).complains(&["another job holds its lease"]);
    assert!(holder.wait().unwrap().success());
}

#[test]
fn a_card_that_a_stranger_uses_is_not_free() {
    needs!(VirtualCards);
    let host = mixed_host();
    run(&mut on_cards(&host, "load bins --device 3b:00.1")).exits(0);
    host.steer(CARD, "client-4711", "held");
    run(&mut job(&host, "--device u50", "echo {bdf}")).exits(0).prints(&["0000:5e:00.1"]);
    run(&mut job(&host, "--device 3b:00.1", "true"))
        .exits(1)
        .complains(&["in use by process 4711"]);
}

#[test]
fn waiting_is_only_for_what_can_come_free() {
    needs!(VirtualCards);
    // A wait of a year would hang this test.
    run(&mut on_cards(&mixed_host(), "run --kernel fft bins --wait 31536000 -- true"))
        .exits(1)
        .complains(&["nothing fits"]);
}

#[test]
fn an_npus_physical_function_takes_no_index() {
    let desk = Desk::with_card(&U50);
    desk.host.npu("0000:c5:00.1", "0x1502", "0x00").set("device_type", "2");
    desk.host.npu("0000:c5:00.2", "0x1502", "0x00").set("device_type", "1");
    assert_eq!(column(&desk.json("devices --device 1")["devices"], "id"), ["0000:c5:00.2"]);
}
