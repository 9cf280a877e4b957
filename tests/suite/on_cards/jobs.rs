//! The command of `run`: its words, its signals, and the processes that it starts.

use std::fs;
use std::io::Read;
use std::os::unix::process::{CommandExt, ExitStatusExt};

use kit::fixtures::{binaries, mixed_host};
use kit::needs;
use nix::sys::signal::{Signal, killpg};

use super::{equal_cards, is_gone, job, lease, pid, signal, start, until};
use crate::support::{XCLMATCH, eventually, on_cards, run};

#[test]
fn the_command_gets_its_values_with_no_shell_between() {
    needs!(VirtualCards);
    let host = mixed_host();
    let path = host.path("bins/kernels.bin").display().to_string();
    let uuid = binaries()[2].1.uuid_text();
    let index = if host.xrt == kit::Xrt::Old { 0 } else { 3 };
    let mut printf = on_cards(&host, "run --no-confine --kernel vmul bins -- printf");
    let words = ["%s\\n", "{xclbin}", "-d={bdf},{index}", "{uuid}", "$HOME; {other} ${index} *"];
    assert_eq!(
        run(printf.args(words)).exits(0).out,
        format!("{path}\n-d=0000:d8:00.1,{index}\n{uuid}\n$HOME; {{other}} ${{index}} *\n")
    );
    let script =
        "echo $XCLMATCH_XCLBIN $XCLMATCH_BDF $XCLMATCH_INDEX $XCLMATCH_UUID $OCL_ICD_VENDORS";
    // A job that is confined sees its own card alone.
    let expected = format!("{path} 0000:d8:00.1 0 {uuid} {}\n", host.path("vendors").display());
    // The card that holds a fitting binary is preferred, and is not loaded again.
    assert_eq!(run(&mut job(&host, "", script)).exits(0).out, expected);
    assert_eq!(host.downloads().len(), 1);
}

#[test]
fn a_value_never_becomes_part_of_a_shells_script() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let name = "bins/a; touch $(echo hacked)";
    fs::rename(host.path("bins/a"), host.path(name)).unwrap();
    let under = |words: &str, script: &str| {
        run(on_cards(&host, &format!("run bins -- {words}")).arg(script))
    };
    for shell in [
        "sh -c",
        "/bin/bash -ec",
        "env A=1 bash --norc -o pipefail -c -e",
        "flock lock -c",
        "su -c",
        "./own-wrapper",
    ] {
        under(shell, "echo {xclbin}").exits(2).complains(&["write \"$XCLMATCH_XCLBIN\""]);
    }
    under("flock lock -c", "{xclbin}").exits(2);
    assert_eq!(host.downloads(), []);
    under("echo -c", "--file={xclbin}").exits(0).prints(&[name]);
    under("sh -c", "index=mine; echo ${index} {index} \"$XCLMATCH_XCLBIN\"")
        .exits(0)
        .prints(&["mine 0", name]);
    run(job(&host, "", "echo \"$0\"").arg("{xclbin}")).exits(0).prints(&[name]);
    assert!(!host.path("hacked").exists());
}

#[test]
fn the_status_and_signals_pass_through() {
    needs!(VirtualCards);
    let host = mixed_host();
    run(&mut job(&host, "", "exit 42")).exits(42);
    run(&mut on_cards(&host, "run --kernel vadd bins -- ./absent"))
        .exits(127)
        .complains(&["cannot run ./absent"]);
    let real_time = nix::libc::SIGRTMIN() + 3;
    for fatal in [Signal::SIGSEGV as i32, real_time] {
        assert_eq!(
            job(&host, "", &format!("kill -{fatal} $$")).status().unwrap().signal(),
            Some(fatal)
        );
    }
    let usual = [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGUSR1];
    for number in usual.map(|signal| signal as i32).into_iter().chain([real_time]) {
        let script = format!("trap 'exit 7' {number}; echo ready; {}", until("never"));
        let (mut child, _) = start(&mut job(&host, "", &script));
        send(number, child.id().cast_signed());
        assert_eq!(child.wait().unwrap().code(), Some(7));
    }
}

fn send(signal: i32, to: i32) {
    // SAFETY: this touches no memory.
    assert_eq!(unsafe { nix::libc::kill(to, signal) }, 0);
}

#[test]
fn a_signal_for_the_process_group_arrives_once() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    kit::compile("tests/programs/count_signals.c", &host.path("count"), &[]);
    let (mut child, _) = start(on_cards(&host, "run bins -- ./count").process_group(0));
    // Real-time signals are queued, so a second copy of one could not merge with the first.
    let counted = nix::libc::SIGRTMIN();
    let last = nix::libc::SIGRTMIN() + 1;
    let run = child.id().cast_signed();
    for to in [-run, run, -run, -run, run] {
        send(counted, to);
    }
    send(last, run);
    assert_eq!(child.wait().unwrap().code(), Some(5));
}

#[test]
fn two_interrupts_for_the_group_in_quick_succession_arrive_as_two() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    kit::compile("tests/programs/count_interrupts.c", &host.path("count"), &[]);
    for pause in [0, 5, 20] {
        let (mut child, _) = start(on_cards(&host, "run bins -- ./count").process_group(0));
        for _ in 0..2 {
            killpg(pid(&child), Signal::SIGINT).unwrap();
            // The command has taken this one, so the kernel cannot merge the next with it.
            child.stdout.as_mut().unwrap().read_exact(&mut [0; 2]).unwrap();
            std::thread::sleep(std::time::Duration::from_millis(pause));
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
        send(nix::libc::SIGRTMIN(), child.id().cast_signed());
        assert_eq!(child.wait().unwrap().code(), Some(2), "{pause} ms apart");
    }
}

/// Returns the processes of a job that run xclmatch, from `run` downward.
fn xclmatch_processes(run: i32) -> Vec<i32> {
    let mut processes = vec![run];
    let children = fs::read_to_string(format!("/proc/{run}/task/{run}/children")).unwrap();
    for child in children.split_whitespace() {
        if fs::read_to_string(format!("/proc/{child}/comm")).unwrap() == "xclmatch\n" {
            processes.extend(xclmatch_processes(child.parse().unwrap()));
        }
    }
    processes
}

#[test]
fn a_signal_arrives_once_whoever_was_sent_it_and_wherever_the_command_has_gone() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    kit::compile("tests/programs/count_signals.c", &host.path("count"), &[]);
    let counted = nix::libc::SIGRTMIN();
    let last = nix::libc::SIGRTMIN() + 1;
    // `setsid` leaves the process group, as `timeout` does.
    for command in ["./count", "setsid ./count"] {
        for is_for_group in [true, false] {
            let words = format!("run bins -- {command}");
            let (mut child, _) = start(on_cards(&host, &words).process_group(0));
            let run = child.id().cast_signed();
            let receivers = if is_for_group { vec![-run] } else { xclmatch_processes(run) };
            for to in receivers.into_iter().rev() {
                send(counted, to);
            }
            send(last, run);
            assert_eq!(child.wait().unwrap().code(), Some(1), "{command}, {is_for_group}");
        }
    }
}

#[test]
fn sigterm_for_the_group_ends_a_command_under_timeout() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let mut command = on_cards(&host, "run bins -- timeout 20 sh -c");
    let (mut child, _) = start(command.arg("echo ready; exec sleep 20").process_group(0));
    killpg(pid(&child), Signal::SIGTERM).unwrap();
    let status = child.wait().unwrap();
    assert!(status.signal() == Some(15) || status.code() == Some(143), "{status}");
}

#[test]
fn sigkill_for_the_keeper_alone_ends_the_job_before_the_card_is_handed_on() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    // Like a worker of Python's `subprocess`, it has none of the job's descriptors.
    kit::write(
        host.path("worker"),
        "exec 3<&- 4<&- 5<&- 6<&- 7<&- 8<&- 9<&-; echo $$ $1; exec sleep 60",
    );
    let script = format!(
        "sleep 60 >&- & echo $! > bystander; exec {XCLMATCH} run bins -- sh -c 'sh worker $PPID; true'"
    );
    let (mut holder, pids) = start(host.command("sh").args(["-c", &script]));
    let (worker, keeper) = pids.split_once(' ').unwrap();
    let mut next =
        job(&host, "--wait 60", &format!("! kill -0 {worker} 2>/dev/null")).spawn().unwrap();
    super::await_waiters(&host, 1);
    send(nix::libc::SIGKILL, keeper.parse().unwrap());
    assert_eq!(holder.wait().unwrap().signal(), Some(9));
    assert!(next.wait().unwrap().success());
    let bystander = fs::read_to_string(host.path("bystander")).unwrap();
    assert!(!is_gone(bystander.trim()));
    send(nix::libc::SIGKILL, bystander.trim().parse().unwrap());
}

#[test]
fn a_job_keeps_its_card_inside_another_pid_namespace_and_only_while_it_lasts() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let nested = format!("unshare -rpf --mount-proc {XCLMATCH} run bins -- echo nested");
    let script = format!("export -p | grep XCLMATCH_LEASE > variables; {nested}");
    run(&mut job(&host, "", &script)).exits(0).prints(&["nested"]);
    let (mut holder, _) = start(&mut job(&host, "", "echo ready; cat"));
    run(host.command("sh").args(["-c", &format!(". ./variables; {nested}")]))
        .exits(1)
        .complains(&["another job holds its lease: a process that cannot be seen from here"]);
    holder.wait().unwrap();
}

#[test]
fn the_lease_lasts_until_the_commands_last_process_has_ended() {
    needs!(VirtualCards);
    for ending in ["exit 0", "kill -TERM $$"] {
        let (host, _) = equal_cards(1);
        // It leaves the session and closes its descriptors, as a daemon does.
        let daemon = format!(
            "for fd in $(seq 0 20); do eval \"exec $fd>&-\"; done; touch begun; {}",
            until("go")
        );
        kit::write(host.path("daemon"), daemon);
        let script = format!("setsid bash daemon & {}; {ending}", until("begun"));
        run(&mut job(&host, "", &script)).complains(&["has left processes running"]);
        run(&mut job(&host, "", "true")).exits(1).complains(&["another job holds its lease"]);
        assert!(!is_gone(&lease(&host, 0)["pid"].to_string()));
        kit::write(host.path("go"), "");
        run(&mut job(&host, "--wait 60", "true")).exits(0);
    }
}

#[test]
fn ending_the_listed_pid_ends_what_the_command_has_left_behind() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    for ending in [Signal::SIGTERM, Signal::SIGKILL] {
        let left = run(&mut job(&host, "", "sleep 99 >&- 2>&- & echo $!")).exits(0).out;
        let listed = lease(&host, 0)["pid"].as_i64().unwrap();
        send(ending as i32, listed as i32);
        run(&mut job(&host, "--wait 30", "true")).exits(0);
        assert!(is_gone(left.trim()), "{ending}");
    }
}

#[test]
fn the_command_ignores_the_signals_that_it_would_without_run() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let shown = |ignored: &str, before: &str| {
        let words = format!("{ignored} {before} grep -E ^Sig(Ign|Blk) /proc/self/status");
        let shown = run(host.command("env").args(words.split_whitespace())).exits(0).out;
        // The C library keeps the signals 32 and 33 for its threads.
        let mask = |hex| u64::from_str_radix(hex, 16).ok().map(|mask| mask & !(0b11 << 31));
        let masks: Vec<u64> = shown.split_whitespace().filter_map(mask).collect();
        <[u64; 2]>::try_from(masks).unwrap()
    };
    for ignored in ["--default-signal", "--ignore-signal=PIPE", "--ignore-signal=CHLD,HUP"] {
        assert_eq!(shown(ignored, &format!("{XCLMATCH} run bins --")), shown(ignored, ""));
    }
}

#[test]
fn a_reader_sees_the_end_of_what_the_command_has_closed() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    // Each job ends only after its reader has.
    let job = format!("{XCLMATCH} run --time-limit 30 bins -- sh -c");
    for (closing, piping) in [("exec >&-", ""), ("exec 7>&-", "7>&1 >/dev/null")] {
        let script =
            format!("rm -f go; {job} '{closing}; {}' {piping} | (cat; touch go)", until("go"));
        run(host.command("bash").args(["-o", "pipefail", "-c", &script])).exits(0);
    }
}

#[test]
fn a_process_with_a_thread_that_xclmatch_did_not_start_is_not_forked() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let library = kit::compile(
        "tests/programs/idle_thread.c",
        &host.path("thread.so"),
        &["-shared", "-fPIC"],
    );
    for view in ["--confine", "--no-confine"] {
        let preload = format!("LD_PRELOAD=\"$LD_PRELOAD {}\"", library.display());
        let script = format!("{preload} {XCLMATCH} run --no-load {view} -- touch ran");
        run(host.command("sh").args(["-c", &script])).complains(&["other threads"]);
        assert!(!host.path("ran").exists());
    }
}

#[test]
fn sigkill_ends_every_process_of_the_job_before_the_card_is_handed_on() {
    needs!(VirtualCards);
    for is_for_group in [false, true] {
        let (host, _) = equal_cards(1);
        kit::write(
            host.path("inner"),
            "echo $$; exec 3<&- 4<&- 5<&- 6<&- 7<&- 8<&- 9<&-; exec sleep 600",
        );
        let (mut holder, grandchild) =
            start(job(&host, "", "setsid sh -c 'sh inner; true'; true").process_group(0));
        let mut next = job(&host, "--wait 60", &format!("! kill -0 {grandchild} 2>/dev/null"))
            .spawn()
            .unwrap();
        super::await_waiters(&host, 1);
        if is_for_group {
            killpg(pid(&holder), Signal::SIGKILL).unwrap()
        } else {
            signal(&holder, Signal::SIGKILL)
        }
        holder.wait().unwrap();
        assert!(next.wait().unwrap().success());
    }
}

#[test]
fn nested_runs_side_by_side_do_not_share_the_card() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let nested = format!("{XCLMATCH} run bins");
    let script = format!(
        "{nested} -- sh -c 'touch first; {}; {nested} -- touch deeper' &
         {}; {nested} -- touch shared; touch go
         {nested} --wait 60 -- test -e deeper && touch second; wait",
        until("go"),
        until("first")
    );
    run(&mut job(&host, "", &script)).exits(0).complains(&["another job holds its lease"]);
    assert_eq!(["shared", "second"].map(|name| host.path(name).exists()), [false, true]);
    eventually("the lease ends", || lease(&host, 0).is_null());
}

#[test]
fn under_emulation_the_config_beside_the_command_counts() {
    needs!(VirtualCards);
    let host = mixed_host();
    let config = fs::read(kit::project().join("fixtures/reports/emconfig.json")).unwrap();
    kit::write(host.path("app/emconfig.json"), config);
    run(host.command("cp").args(["/bin/echo", "app/echo"])).exits(0);
    let mut emulated = on_cards(&host, "run --kernel vadd bins -- app/echo {xclbin} {bdf}");
    run(emulated.env("XCL_EMULATION_MODE", "sw_emu")).exits(0).prints(&["test.xclbin emu:0"]);
}
