//! `--switch-app`. XRT's edge build runs only on arm64, so `emulated_board` has the loads.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;

use crate::load::kria::{APPS, Kria, metadata_only};
use crate::support::{XCLMATCH, run, set_mode};
use kit::needs;

const RELEASES: [&str; 3] = ["2022.1", "2025.2", "2026.1"];
const SWITCH: &str = "run --switch-app --timeout 1 --kernel resize -- echo {xclbin}";

/// It runs `speech`, and has `camera` installed too.
fn kria(release: &str) -> Kria {
    let kria = Kria::new(release);
    kria.install("camera", &metadata_only(&["dpu", "resize"]).bytes());
    kria.install("speech", &metadata_only(&["dpu"]).bytes());
    kria.load("speech");
    kria
}

#[test]
fn the_firmware_follows_the_binary_under_each_release_of_the_client() {
    needs!(Programs("dtc"));
    for release in RELEASES {
        let kria = kria(release);
        let ran = kria.run(SWITCH).exits(0).prints(&["camera/camera.xclbin"]);
        ran.complains(&["unload the app speech, then load the app camera"]);
        assert_eq!(kria.loaded().unwrap(), "camera");
        let calls = kria.calls();
        kria.run(SWITCH).exits(0);
        assert_eq!(kria.calls(), calls, "an app that runs is left alone");
    }
}

#[test]
fn it_starts_from_no_app_and_from_one_without_zocl() {
    needs!(Programs("dtc"));
    for before in [None, Some("k26-starter-kits")] {
        let kria = Kria::new("2026.1");
        kria.install("camera", &metadata_only(&["resize"]).bytes());
        before.inspect(|app| kria.load(app));
        kria.run(SWITCH).exits(0);
        assert_eq!(kria.loaded().unwrap(), "camera");
    }
}

#[test]
fn nothing_is_switched_unasked_or_in_a_dry_run_or_when_the_loaded_app_serves() {
    needs!(Programs("dtc"));
    let kria = kria("2025.2");
    kria.run("run --kernel resize -- true").exits(1).complains(&["--switch-app"]);
    kria.run("run --force --kernel resize -- true").exits(1);
    kria.run("load --kernel resize").exits(1);
    let steps = "unload the app speech, then load the app camera and wait for zocl";
    kria.run("load --switch-app --dry-run --kernel resize").exits(0).prints(&["planned", steps]);
    kria.run("run --switch-app --kernel dpu -- echo {xclbin}").exits(0).prints(&["speech.xclbin"]);
    assert_eq!(kria.calls(), [""; 0]);
}

#[test]
fn several_apps_that_would_serve_are_listed_and_none_is_taken() {
    needs!(Programs("dtc"));
    let kria = kria("2025.2");
    kria.install("tracker", &metadata_only(&["resize"]).bytes());
    kria.run(SWITCH).exits(2).complains(&["camera (", "tracker (", "give the path"]);
    assert_eq!(kria.calls(), [""; 0]);
    kria.run(&format!("run --switch-app {APPS}/tracker -- true")).exits(0);
    assert_eq!(kria.loaded().unwrap(), "tracker");
}

#[test]
fn the_old_app_is_restored_when_the_new_one_does_not_come_up() {
    needs!(Programs("dtc"));
    for release in RELEASES {
        for (fault, aftermath) in [
            ("refuse-camera", "speech runs again"),
            ("no-zocl-camera", "speech runs again"),
            ("stuck", "the board is as it was"),
        ] {
            let kria = kria(release);
            kria.desk.write(format!("virtual/{fault}"), "");
            let ran = kria.run(SWITCH).exits(1).complains(&["camera did not come up", aftermath]);
            assert_eq!((ran.out.as_str(), kria.loaded().unwrap().as_str()), ("", "speech"));
        }
    }
}

#[test]
fn a_restore_that_fails_is_reported() {
    needs!(Programs("dtc"));
    let kria = kria("2022.1");
    kria.desk.write("virtual/refuse-camera", "");
    kria.desk.write("virtual/refuse-speech", "");
    kria.run(SWITCH).exits(1).complains(&["slot -1", "speech could not be restored"]);
}

#[test]
fn a_client_that_is_missing_or_hangs_is_named() {
    needs!(Programs("dtc"));
    let kria = kria("2025.2");
    let client = kria.desk.write("tools/dfx-mgr-client", "#!/bin/sh\nexec sleep 600\n");
    set_mode(&client, 0o755);
    kria.run(SWITCH).exits(1).complains(&["no answer within 1 s", "the board is as it was"]);
    fs::remove_file(client).unwrap();
    kria.run(SWITCH).exits(1).complains(&["cannot run dfx-mgr-client", "PATH"]);
}

#[test]
fn no_app_is_unloaded_under_a_program_or_a_lease() {
    needs!(Programs("dtc"));
    let kria = kria("2025.2");
    let switch = SWITCH.replace("run ", "run --busy-exit-code 75 ");
    let zocl = "sys/class/drm/renderD128/device";

    // The program has even opened the wanted binary, over the wrong logic.
    let wanted = metadata_only(&["dpu", "resize"]).uuid_text();
    kria.desk.write(format!("{zocl}/xclbinid"), format!("0 {wanted}\n"));
    kria.desk.write(format!("{zocl}/kds_stat"), "CU[0] usage(1) shared(1) refcnt(1)\n");
    kria.run(&switch).exits(75);
    kria.run("load --switch-app --kernel resize --busy-exit-code 75").exits(75);
    kria.desk.write(format!("{zocl}/kds_stat"), "");

    let node = File::open(kria.desk.path("dev/dri/renderD128")).unwrap();
    kria.run(&switch).exits(75).complains(&[&std::process::id().to_string()]);
    drop(node);

    let stranger = "env -u XCLMATCH_LEASE -u XCLMATCH_BDF";
    let under_lease = format!("run --kernel dpu -- {stranger} {XCLMATCH} {switch}");
    kria.run(&under_lease).exits(75).complains(&["holds its lease"]);
    assert_eq!(kria.calls(), [""; 0]);
}

#[test]
fn the_lease_outlasts_the_node_that_went_with_the_old_app() {
    needs!(Programs("dtc"));
    let kria = kria("2025.2");
    let ran = kria.run(&format!("run --switch-app --kernel resize -- {XCLMATCH} devices"));
    ran.exits(0).prints(&["leased", "app camera"]);
}

#[test]
fn a_signal_between_the_two_apps_takes_effect_after_the_switch() {
    needs!(Programs("dtc"));
    for (signal, refuses, running) in
        [("TERM", false, "camera"), ("INT", false, "camera"), ("HUP", true, "speech")]
    {
        let kria = kria("2025.2");
        if refuses {
            kria.desk.write("virtual/refuse-camera", "");
        }
        // The signal goes to the whole process group, as Ctrl-C does, just before the load.
        fs::rename(kria.desk.path("tools/dfx-mgr-client"), kria.desk.path("tools/real")).unwrap();
        let client = format!("#!/bin/sh\n[ $1 != -load ] || kill -{signal} 0\nexec real \"$@\"\n");
        set_mode(kria.desk.write("tools/dfx-mgr-client", client), 0o755);
        let mut command = kria.desk.command(SWITCH);
        let ran = run(kria.with_tools(&mut command).process_group(0));
        assert_eq!((ran.code, ran.out.as_str()), (None, ""), "{ran:?}");
        assert_eq!(kria.loaded().as_deref(), Some(running));
    }
}

#[test]
fn a_board_has_one_lease_before_and_after_its_first_app() {
    needs!(Programs("dtc"));
    let kria = Kria::new("2026.1");
    kria.install("camera", &metadata_only(&["resize"]).bytes());
    fs::remove_dir(kria.desk.path("sys/class/drm")).unwrap();
    let second =
        format!("env -u XCLMATCH_LEASE {XCLMATCH} run --busy-exit-code 75 -k resize -- true");
    kria.run(&format!("run --switch-app --timeout 1 -k resize -- {second}"))
        .exits(75)
        .complains(&["another job holds its lease"]);
}
