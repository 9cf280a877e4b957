//! What a shared host can tell of its jobs, and how it deals with several users and with a sick card.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;

use kit::shells::U50;
use kit::{VirtualHost, Xclbin, needs};
use nix::sys::signal::{Signal, killpg};

use super::{await_waiters, equal_cards, job, lease, pid, start, start_waiting};
use crate::support::{NOBODY, assert_says, on_cards, run, shared_copy};

/// The log of a host, which is that of the commands that have `--sysroot .`.
struct Log(UnixDatagram);

impl Log {
    fn of(host: &VirtualHost) -> Self {
        let socket = UnixDatagram::bind(host.path("dev/log")).unwrap();
        socket.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
        Self(socket)
    }

    fn next_line(&self) -> String {
        let mut line = [0; 4096];
        let length = self.0.recv(&mut line).unwrap();
        String::from_utf8_lossy(&line[..length]).into()
    }
}

#[test]
fn each_job_and_each_download_leaves_two_lines_in_the_log_and_no_argument() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(1);
    let log = Log::of(&host);
    let uuid = Xclbin::new(&U50, &["vadd"]).uuid_text();
    let had = format!("cards={} binary={} uuid={uuid}", cards[0], host.path("bins/a").display());
    let mut failing = on_cards(&host, "run --sysroot . bins --name");
    failing.args(["a \"b\" status=0", "--", "sh", "-c", "exit 3 # secret"]);
    run(&mut failing)
        .exits(3)
        .complains(&[&format!("ended with 3, on {} with bins/a ({uuid})", cards[0])]);
    for (event, end) in [
        ("download started", ""),
        ("download ended", "status=loaded"),
        ("job started", "s"),
        ("job ended", "status=3"),
    ] {
        let line = log.next_line();
        assert_says(
            &line,
            &["<14>xclmatch[", &format!("]: {event}: user="), r#"name="a \"b\" status=0""#, &had],
        );
        assert!(line.ends_with(end) && !line.contains("secret"), "{line}");
        assert_eq!(
            (line.contains(" waited="), line.contains(" time=")),
            (event.starts_with("job"), event.ends_with("ended"))
        );
    }

    let ends_with = |words: &[&str]| {
        assert_says(&log.next_line(), &["job started"]);
        assert_says(&log.next_line(), words);
    };
    run(&mut job(&host, "--sysroot . --time-limit 0.1", "sleep 60"))
        .exits(124)
        .complains(&[&cards[0], &uuid]);
    ends_with(&["name=sh", "status=time-limit"]);
    run(&mut on_cards(&host, "run --sysroot . --no-load -- ./missing")).exits(127);
    ends_with(&["name=missing", "status=127"]);
    let (mut killed, _) = start(job(&host, "--sysroot .", "echo; sleep 60").process_group(0));
    killpg(pid(&killed), Signal::SIGKILL).unwrap();
    killed.wait().unwrap();
    ends_with(&["status=SIGKILL"]);
}

#[test]
fn a_log_that_is_full_holds_no_job_up() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let _log = Log::of(&host);
    loop {
        let writer = UnixDatagram::unbound().unwrap();
        writer.set_nonblocking(true).unwrap();
        if writer.send_to(b"filler", host.path("dev/log")).is_err() {
            break;
        }
    }
    assert_eq!(run(&mut job(&host, "--sysroot .", "true")).exits(0).err, "");
}

#[test]
fn jobs_and_devices_show_names_and_binaries_and_a_job_says_that_its_build_has_changed() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let (mut holder, _) = start(&mut job(&host, "--name first", "echo; cat"));
    let (waiter, _) = start_waiting(&mut job(&host, "--name lr=0.1 --wait 60", "true"));
    let path = host.path("bins/a").display().to_string();
    let report = run(&mut on_cards(&host, "jobs --json")).json();
    assert_eq!([&lease(&host, 0)["name"], &report["waiting"][0]["name"]], ["first", "lr=0.1"]);
    assert_eq!([&lease(&host, 0)["binary"], &report["waiting"][0]["binary"]], [path.as_str(); 2]);
    let shown = run(&mut on_cards(&host, "jobs")).prints(&[" first ", " lr=0.1 "]);
    assert_eq!(shown.out.matches(&path).count(), 2, "{}", shown.out);
    run(&mut on_cards(&host, "devices")).prints(&[&path, "`first`"]);

    let rebuilt = Xclbin { built: 1_800_000_000, ..Xclbin::new(&U50, &["vadd"]) };
    rebuilt.write(host.path("bins/a"));
    assert!(holder.wait().unwrap().success());
    let said = waiter.wait_with_output().unwrap().stderr;
    assert_says(
        &String::from_utf8_lossy(&said),
        &["build has changed during the wait", &rebuilt.uuid_text()],
    );

    for command in ["devices", "jobs"] {
        run(on_cards(&host, command).env("XCLMATCH_PATH", "bins")).prints(&["bins/a"]);
    }
    kit::write(host.path("c.toml"), "exclude = ['a']");
    run(on_cards(&host, "devices --config c.toml").env("XCLMATCH_PATH", "bins"))
        .prints(&[&rebuilt.uuid_text()]);
    run(on_cards(&host, "run bins --name").args(["a\nb", "--", "true"]))
        .exits(2)
        .complains(&["one line"]);
}

#[test]
fn one_users_job_does_not_wait_for_the_whole_sweep_of_another() {
    needs!(VirtualCards);
    if !nix::unistd::geteuid().is_root() {
        return crate::support::skip("only root can start jobs as several users");
    }
    let (host, _) = equal_cards(1);
    let (mut holder, _) = start(&mut job(&host, "", "echo; cat"));
    let mut waiters = Vec::new();
    for number in 1..=6 {
        waiters
            .push(start_waiting(&mut job(&host, "--wait 60", &format!("echo {number} >>turns"))).0);
    }
    kit::write(host.path("turns"), "");
    let mut other = host.command_of(NOBODY, shared_copy(&host.path("")));
    other.args("run --wait 60 bins -- sh -c".split(' ')).arg("echo other >>turns");
    waiters.push(start_waiting(&mut other).0);
    await_waiters(&host, 7);
    assert!(holder.wait().unwrap().success());
    assert!(waiters.iter_mut().all(|waiter| waiter.wait().unwrap().success()));
    let turns = fs::read_to_string(host.path("turns")).unwrap();
    assert_eq!(turns.replace("other\n", ""), "1\n2\n3\n4\n5\n6\n");
    assert!(turns.lines().take(3).any(|turn| turn == "other"), "{turns}");
}

#[test]
fn a_hung_unit_costs_one_job_and_its_card_can_be_leased_for_the_reset() {
    needs!(VirtualCards);
    let (host, mut cards) = equal_cards(2);
    let card_of = |flags: &str| {
        run(&mut on_cards(&host, &format!("run {flags} -- echo {{bdf}}")))
            .exits(0)
            .out
            .trim()
            .to_owned()
    };
    // The releases of XRT count the cards from different ends. The first job's card is to hang.
    if card_of("bins") != cards[0] {
        cards.reverse();
    }
    let attribute = |name: &str| host.path(&format!("sys/bus/pci/devices/{}/{name}", cards[0]));
    // This is what the real drivers show once the program has gone.
    let table = fs::read_to_string(attribute("kds_custat_raw")).unwrap();
    fs::write(attribute("kds_custat_raw"), table.replace(",0x4,0", ",0x1,2")).unwrap();
    let words = ["vadd:vadd_1 was still running", &format!("xrt-smi reset --device {}", cards[0])];
    run(&mut on_cards(&host, "devices")).prints(&words).prints(&[" hung "]);
    run(&mut on_cards(&host, "doctor")).exits(1).prints(&words);
    assert_eq!([card_of("bins"), card_of("--no-load")], [cards[1].as_str(); 2]);

    // A job waits for the sound card, although the other is free.
    let (mut holder, _) = start(&mut job(&host, "", "echo; cat"));
    let (mut waiter, _) = start_waiting(&mut job(&host, "--wait 60", "echo {bdf} >got"));
    assert!(holder.wait().unwrap().success() && waiter.wait().unwrap().success());
    assert_eq!(fs::read_to_string(host.path("got")).unwrap().trim(), cards[1]);

    // The kernel may only have been interrupted, so a job that has no other card tries it.
    assert_eq!(card_of(&format!("bins --device {}", cards[0])), cards[0]);

    fs::write(attribute("device_bad_state"), "1").unwrap();
    assert_eq!(card_of(&format!("--no-load --device {}", cards[0])), cards[0]);
    assert_eq!(card_of("--no-load --device u50"), cards[1]);
}
