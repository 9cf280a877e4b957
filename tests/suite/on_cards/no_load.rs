//! `run --no-load`, which leases and confines cards as they are.

use std::io::{Read, Write};

use kit::needs;

use super::{await_waiters, equal_cards, job, start};
use crate::support::{XCLMATCH, assert_says, on_cards, run};

#[test]
fn it_takes_free_cards_and_loads_none() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(3);
    std::fs::remove_dir_all(host.path("bins")).unwrap();
    let bare = |options: &str, script: &str| {
        let mut command = on_cards(&host, &format!("run --no-load {options} -- sh -c"));
        command.arg(script);
        command
    };
    let script =
        r#"echo {bdf} {index} /dev/dri/* "[$XCLMATCH_XCLBIN$XCLMATCH_UUID$XCLMATCH_DIR]"; cat"#;
    let (mut holder, line) = start(&mut bare("--count 2 -d 01:00.1 -d 02:00.1", script));
    assert_says(
        &line,
        &["0000:01:00.1", "0000:02:00.1", " 0,1 /dev/dri/renderD128 /dev/dri/renderD129 []"],
    );
    run(&mut bare("", "echo {bdf}")).exits(0).prints(&["0000:03:00.1"]);
    run(&mut bare("--count 2 --busy-exit-code 75", "true")).exits(75).complains(&[
        "2 cards are not available",
        "01:00.1: another job holds",
        "03:00.1: it is free",
    ]);
    let mut waiter = bare("--wait 1m --device 01:00.1", "true").spawn().unwrap();
    await_waiters(&host, 1);
    assert!(holder.wait().unwrap().success() && waiter.wait().unwrap().success());
    assert!(host.downloads().is_empty());
}

#[test]
fn it_passes_over_cards_that_are_banned_broken_or_in_use_and_says_why() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(3);
    kit::write(
        host.path("config/xclmatch/config.toml"),
        "[[ban]]\naddress = '01:00.1'\nreason = 'no fan'",
    );
    kit::write(host.path("sys/bus/pci/devices/0000:02:00.1/device_bad_state"), "1");
    host.steer(&cards[2], "client-4711", "held");
    run(&mut on_cards(&host, "run --no-load -- true")).exits(1).complains(&[
        "no card is available",
        "(no fan)",
        "bad state",
        "process 4711",
    ]);
    run(&mut on_cards(&host, "run --no-load -- echo {xclbin}"))
        .exits(2)
        .complains(&["no value with --no-load"]);
    run(&mut on_cards(&host, "run --no-load bins -- true")).exits(2);
}

#[test]
fn a_shell_on_a_terminal_loads_several_binaries_onto_its_own_card() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(2);
    kit::Xclbin::new(&kit::shells::U50, &["fft"]).write(host.path("bins/b"));
    let (mut other, _) = start(&mut job(&host, "--device 01:00.1", "echo ready; cat"));
    let pty = nix::pty::openpty(None, None).unwrap();
    let mut command = host.command("setsid");
    command.args(["--wait", "--ctty", XCLMATCH, "run", "--no-load", "--", "bash", "--norc"]);
    let stream = || pty.slave.try_clone().unwrap();
    let mut shell = command.stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap();
    drop((command, pty.slave));
    let mut terminal = std::fs::File::from(pty.master);
    let typed =
        format!("{XCLMATCH} load bins/a; {XCLMATCH} run bins/b -- true; echo flags $-; exit 3\n");
    terminal.write_all(typed.as_bytes()).unwrap();
    let mut shown = Vec::new();
    // A terminal reports its end as an error.
    let _ = terminal.read_to_end(&mut shown);
    let shown = String::from_utf8_lossy(&shown);
    assert_eq!(shell.wait().unwrap().code(), Some(3), "{shown}");
    // The `m` among the shell's flags means that it has job control.
    assert_says(&shown, &["flags him"]);
    let cards: Vec<String> = host.loaded().into_iter().map(|(card, _)| card).collect();
    assert_eq!(cards, ["0000:01:00.1", "0000:02:00.1", "0000:02:00.1"]);
    other.wait().unwrap();
}
