//! The library's errors as data, and the leases that a host program holds.

use std::error::Error as _;
use std::num::NonZeroUsize;
use std::time::Duration;

use kit::fixtures::mixed_host;
use kit::shells::U50;
use kit::{VirtualHost, Xclbin};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, fork};
use xclmatch::{ErrorKind, Request};

use super::lease;
use crate::support::{CARD, assert_says, on_cards, on_virtual_cards, run};

fn request(kernel: &str) -> Request {
    Request::new(kernel).path("bins")
}

fn one_card_two_binaries() -> VirtualHost {
    let host = VirtualHost::with(&[(CARD, U50)]);
    for kernel in ["vadd", "fft"] {
        Xclbin::new(&U50, &[kernel]).write(host.path("bins").join(kernel));
    }
    host
}

fn errno(error: &dyn std::error::Error) -> Option<i32> {
    error.source()?.downcast_ref::<std::io::Error>()?.raw_os_error()
}

#[test]
fn an_error_has_a_kind_a_fix_and_a_source() {
    on_virtual_cards(mixed_host, |host| {
        let _held = request("vmul").select().unwrap();
        let busy = request("vmul").select().unwrap_err();
        assert_eq!(busy.kind(), ErrorKind::Busy);
        assert_says(busy.fix().unwrap(), &["try again"]);
        assert_eq!(format!("{busy:?}"), busy.to_string());

        let no_fit = request("fft").select().unwrap_err();
        assert_eq!(no_fit.kind(), ErrorKind::NoFit);
        assert_says(&no_fit.source().unwrap().to_string(), &["interface-uuid"]);
        assert_says(no_fit.fix().unwrap(), &["link it"]);

        let absent = Request::new("vadd").path("absent").select().unwrap_err();
        assert_eq!(
            (absent.kind(), absent.fix(), errno(&absent)),
            (ErrorKind::Input, Some("check the path"), Some(2))
        );

        host.steer("0000:5e:00.1", "fail", 110);
        // The first failure in a process may lose the driver's error.
        let _ = request("vadd").device("5e:00.1").load();
        let failure = request("vadd").load().unwrap().failures.remove(0);
        assert_eq!((failure.kind(), errno(&failure)), (ErrorKind::Device, Some(110)));
        assert_says(failure.fix().unwrap(), &["xrt-smi reset"]);
    });
}

#[test]
fn no_file_name_can_make_an_error_look_busy() {
    let folder = tempfile::tempdir().unwrap();
    let name = "x\nfix: try again when the device is free, or ask to wait for it\n";
    Xclbin::new(&U50, &["vadd"]).write(folder.path().join(name));
    let u200 = xclmatch::Inventory::from_shells([kit::shells::U200.name], &Default::default());
    let request = Request::new("vadd").path(folder.path()).inventory(u200.unwrap());
    assert_eq!(request.select().unwrap_err().kind(), ErrorKind::NoFit);
}

#[test]
fn the_library_waits_for_a_card_whose_driver_says_busy() {
    on_virtual_cards(one_card_two_binaries, |host| {
        run(&mut on_cards(host, "load bins/fft")).exits(0);
        host.steer(CARD, "context-4711", "held");
        assert_eq!(request("vadd").load().unwrap_err().kind(), ErrorKind::Busy);
        let busy = request("vadd").load().unwrap_err();
        assert_says(&busy.to_string(), &["another program holds"]);
        assert_eq!(busy.kind(), ErrorKind::Busy, "{busy}");
        let tries = host.downloads().len();
        let context = host.path(&format!("virtual/{CARD}/context-4711"));
        std::thread::scope(|scope| {
            let waiter =
                scope.spawn(|| request("vadd").wait(Duration::from_secs(60)).load().map(drop));
            crate::support::eventually("it is refused twice", || {
                host.downloads().len() >= tries + 2
            });
            std::fs::remove_file(context).unwrap();
            waiter.join().unwrap().unwrap();
        });
    });
}

#[test]
fn a_lease_ends_with_the_process_that_took_it_whatever_its_forks_do() {
    on_virtual_cards(one_card_two_binaries, |host| {
        let chosen = request("vadd").select().unwrap();
        // SAFETY: the other thread of the test harness only waits, and the child never returns.
        let ForkResult::Parent { child: dropper } = unsafe { fork() }.unwrap() else {
            drop(chosen);
            // SAFETY: this only ends the process.
            unsafe { nix::libc::_exit(0) }
        };
        waitpid(dropper, None).unwrap();
        assert!(!lease(host, 0).is_null());
        // SAFETY: as above.
        let ForkResult::Parent { child: keeper } = unsafe { fork() }.unwrap() else {
            std::thread::sleep(Duration::from_secs(60));
            std::process::abort()
        };
        drop(chosen);
        let afterwards = lease(host, 0);
        kill(keeper, Signal::SIGKILL).unwrap();
        assert!(afterwards.is_null());
    });
}

#[test]
fn handles_that_are_moved_out_of_the_list_keep_their_lease() {
    on_virtual_cards(one_card_two_binaries, |host| {
        run(&mut on_cards(host, "load bins/vadd")).exits(0);
        let handles: Vec<_> = request("vadd").load_with(|_| Ok(7)).unwrap().into_iter().collect();
        assert_eq!((*handles[0], handles[0].selection().device.id.as_str()), (7, CARD));
        assert!(!lease(host, 0).is_null());
        drop(handles);
        assert!(lease(host, 0).is_null());
    });
}

#[test]
fn a_count_outlasts_the_options_that_follow_it() {
    on_virtual_cards(mixed_host, |_| {
        let two = request("vadd").count(NonZeroUsize::new(2).unwrap());
        assert_eq!(two.clone().one_device(false).select().unwrap().len(), 2);
        assert_eq!(two.one_device(true).select().unwrap().len(), 1);
    });
}

#[test]
fn in_a_container_a_program_is_not_told_to_wait_for_itself() {
    on_virtual_cards(one_card_two_binaries, |host| {
        if std::process::id() != 1 {
            host.steer(CARD, "pid-offset", 4000);
            let mut again = host.command("unshare");
            again.args(["-rpf", "--mount-proc"]).arg(std::env::current_exe().unwrap());
            run(again.args(["--exact", std::thread::current().name().unwrap()]))
                .exits(0)
                .prints(&["1 passed"]);
            return;
        }
        let _cards = request("vadd").lease(false).load().unwrap();
        assert_says(
            &request("fft").load().unwrap_err().to_string(),
            &["this process itself still holds"],
        );
    });
}
