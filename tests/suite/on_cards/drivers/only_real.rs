//! What only the real drivers can show. The guest has a fourth card, which runs its recovery image.

use std::fs;
use std::process::{Command, Stdio};

use kit::{Xclbin, Xrt};
use nix::sys::signal::Signal;

use super::super::{start, start_waiting};
use super::{
    CARDS, FIRST_U55C, ONLY_U200, Rig, SECOND_U55C, Steering, address, attribute, build, command,
    devices, file, held_by, make_sure_that_it_holds, real_rig, xclmatch,
};
use crate::support::{assert_says, column, eventually, run};

#[test]
#[ignore = "scripts/check-real-drivers runs it"]
fn a_recovery_image_and_an_unbound_management_driver_are_named() {
    assert_eq!(column(&devices(), "state"), ["ready", "ready", "ready", "recovery-image"]);
    xclmatch(&format!("check -d 04:00.1 {}", file(&build(FIRST_U55C, 0))))
        .exits(1)
        .prints(&["recovery image", "xbmgmt program --base --device 0000:04:00.0"]);

    fs::write("/sys/bus/pci/drivers/xclmgmt/unbind", "0000:03:00.0").unwrap();
    eventually("the card is not ready", || devices()[ONLY_U200]["state"] == "not-ready");
    let fix = "echo 0000:03:00.0 | sudo tee /sys/bus/pci/drivers/xclmgmt/bind";
    xclmatch("devices").exits(0).prints(&["the xclmgmt driver is not bound", fix]);
    run(Command::new("sh").args(["-c", &fix.replace("sudo ", "")])).exits(0);
    eventually("the card is ready again", || devices()[ONLY_U200]["state"] == "ready");
}

#[test]
#[ignore = "scripts/check-real-drivers runs it"]
fn jobs_take_turns_in_their_order_and_each_sees_only_its_own_card() {
    let card = address(SECOND_U55C);
    let job = |number: u64, script: &str| {
        let path = file(&build(SECOND_U55C, number));
        let mut job = command(&format!("run --wait 200 -d {card} {path} -- sh -c"));
        job.arg(script);
        job
    };
    let (mut holder, seen) = start(&mut job(0, "echo /dev/dri/render*; cat"));
    assert_eq!(seen, devices()[SECOND_U55C]["node"]);
    let mut waiters = Vec::new();
    for number in [1, 2] {
        let script = format!(
            "echo in {number} >>turns; ./use-card {{bdf}} {{xclbin}} && echo out {number} >>turns"
        );
        let (waiter, _) = start_waiting(job(number, &script).stdout(Stdio::null()));
        waiters.push(waiter);
    }
    assert!(holder.wait().unwrap().success());
    assert!(waiters.iter_mut().all(|waiter| waiter.wait().unwrap().success()));
    assert_eq!(fs::read_to_string("turns").unwrap(), "in 1\nout 1\nin 2\nout 2\n");
}

#[test]
#[ignore = "scripts/check-real-drivers runs it"]
fn two_containers_do_not_both_get_one_card() {
    let path = file(&build(SECOND_U55C, 2));
    let node = devices()[SECOND_U55C]["node"].as_str().unwrap().to_owned();
    let container = |script: &str| {
        let inside = format!(
            "numbers=$(stat -c '%Hr %Lr' {node}); mount -t sysfs sysfs /sys; mount -t tmpfs dri /dev/dri
             mknod {node} c $numbers; exec xclmatch run --busy-exit-code 75 {path} -- sh -c '{script}'"
        );
        let mut container = Command::new("unshare");
        container.args("--mount --net --pid --ipc --uts --cgroup --fork --mount-proc".split(' '));
        container.args(["sh", "-ec", &inside]);
        container
    };
    let (mut first, card) = start(&mut container("echo $XCLMATCH_BDF; cat"));
    assert_eq!(card, address(SECOND_U55C));
    run(&mut container("true")).exits(75).complains(&["another job holds its lease"]);
    assert!(first.wait().unwrap().success());
    run(&mut container("true")).exits(0);
}

/// Slurm confines a job in this way. The other cards' nodes are then there, and cannot be opened.
#[test]
#[ignore = "scripts/check-real-drivers runs it"]
fn a_job_gets_the_one_card_that_its_cgroup_allows_and_xrts_index_for_it() {
    let path = file(&build(SECOND_U55C, 2));
    let mut script =
        "mkdir cgroup; mount -t cgroup -o devices none cgroup; mkdir cgroup/job".to_owned();
    for card in [FIRST_U55C, ONLY_U200] {
        let node = devices()[card]["node"].take();
        script += &format!("; stat -c 'c %Hr:%Lr rwm' {node} >cgroup/job/devices.deny");
    }
    script += "; echo $$ >cgroup/job/tasks; xclmatch devices";
    for view in ["--confine", "--no-confine"] {
        script += &format!(
            "; xclmatch run {view} {path} -- ./bare-load {{xclbin}} {{index}} {}",
            address(SECOND_U55C)
        );
    }
    let ran = run(Command::new("unshare").args(["--mount", "sh", "-ec", &script])).exits(0);
    assert_eq!(ran.out.matches("no-permission").count(), 2, "{}", ran.out);
}

#[test]
#[ignore = "scripts/check-real-drivers runs it"]
fn load_and_the_examples_run() {
    let binaries = [FIRST_U55C, ONLY_U200].map(|card| build(card, 6));
    binaries[0].write("bins/u55c.xclbin");
    binaries[1].write("bins/u200.xclbin");
    xclmatch("load bins").exits(0);
    for (card, binary) in [0, 0, 1].into_iter().enumerate() {
        assert_eq!(held_by(card), Some(binaries[binary].uuid_text()));
    }
    // Each example but the list checks the sums that it gets from the card.
    let example = |line: &str| run(Command::new("sh").args(["-c", line]).env("PYTHONPATH", "site"));
    example("./rust-multi-card").exits(0).prints(&CARDS.map(|(address, _)| address));

    // XRT takes several seconds to open each card, so one must do for the others.
    kit::write(
        "config/xclmatch/config.toml",
        format!("[[allow]]\naddress = '{}'", address(FIRST_U55C)),
    );
    let mut others = vec!["./rust-native", "./c-list", "./multi_card", "./native", "./typed"];
    if Xrt::under_test() == Xrt::New {
        others.extend([
            "python3 python/vadd.py",
            "python3 python/multi_card.py",
            "python3 python/with_pyxrt.py",
        ]);
    }
    for other in others {
        example(&format!("XDG_CONFIG_HOME=config {other}")).exits(0).prints(&[address(FIRST_U55C)]);
    }
}

/// Each test gets a process of its own, since XRT's OpenCL holds on to its last binary.
#[test]
#[ignore = "scripts/check-real-drivers runs it"]
fn units_that_have_one_owner_can_be_used() {
    let listed = run(Command::new("./launch-tests").args(["--list", "exclusive::"])).exits(0);
    let tests: Vec<_> = listed.out.lines().filter_map(|line| line.strip_suffix(": test")).collect();
    assert!(!tests.is_empty());
    for test in tests {
        run(Command::new("./launch-tests").arg(test)).exits(0).prints(&["1 passed"]);
    }
}

/// Under 2.13 the card stays bad until a reset, so this comes after the others by its name.
#[test]
#[ignore = "scripts/check-real-drivers runs it"]
fn when_a_unit_hangs_it_costs_one_job() {
    let Some(Rig::Real(folder)) = real_rig() else { panic!("this is not the guest") };
    let binary = build(FIRST_U55C, 8);
    let job = |flags: &str| {
        command(&format!("run {flags} {} -- ./use-card {{bdf}} {{xclbin}} run", file(&binary)))
    };
    let _hang = Steering(kit::write(folder.join(format!("{FIRST_U55C}.hang")), ""));
    let (mut hanging, _) = start(&mut job(&format!("-d {}", address(FIRST_U55C))));
    let table = || fs::read_to_string(attribute(FIRST_U55C, "kds_custat_raw")).unwrap();
    eventually("the unit runs", || table().contains(",0x1,"));
    super::super::signal(&hanging, Signal::SIGTERM);
    hanging.wait().unwrap();
    assert_eq!(devices()[FIRST_U55C]["hung_units"][0], "vadd:vadd_1");
    run(&mut job("--time-limit 100")).exits(0);
    assert_eq!(held_by(SECOND_U55C), Some(binary.uuid_text()));
}

#[test]
#[ignore = "scripts/check-real-drivers runs it on XRT 2.25, which has the tool that resets a card"]
fn with_a_reset_jobs_wait_and_then_get_the_right_node() {
    let binary: Xclbin = build(FIRST_U55C, 7);
    let job = |card: usize, selector: &str| {
        let words = format!("run --wait 200 -d {selector} {} -- sh -c", file(&binary));
        let script = format!("echo $(ls /dev/dri) $(ls {:?})", attribute(card, "drm"));
        let mut job = command(&words);
        job.arg(script).stdout(Stdio::piped()).stderr(Stdio::piped());
        job
    };
    // The reset ends this program, so that the first job's turn comes as the card goes down.
    make_sure_that_it_holds(FIRST_U55C, &build(FIRST_U55C, 0));
    let words = format!("run -d {} {} --", address(FIRST_U55C), file(&build(FIRST_U55C, 0)));
    let (mut holder, _) =
        start(command(&words).args(["./use-card", "{bdf}", "{xclbin}", "kernel"]));
    let mut jobs = vec![start_waiting(&mut job(FIRST_U55C, address(FIRST_U55C))).0];
    std::thread::scope(|scope| {
        scope.spawn(|| real_rig().unwrap().reset(&[FIRST_U55C, SECOND_U55C]));
        eventually("the attributes vanish", || !attribute(SECOND_U55C, "ready").exists());
        jobs.push(job(SECOND_U55C, address(SECOND_U55C)).spawn().unwrap());
    });
    assert!(!holder.wait().unwrap().success());
    for job in jobs {
        let output = job.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
        // The job has listed the nodes that it sees, and then those that are its card's.
        let listed = String::from_utf8(output.stdout).unwrap();
        let nodes: Vec<&str> =
            listed.split_whitespace().filter(|name| name.starts_with("render")).collect();
        assert!(nodes.len() == 2 && nodes[0] == nodes[1], "{listed}");
    }
    assert_says(&xclmatch("devices").out, &[&binary.uuid_text()[..8]]);
}
