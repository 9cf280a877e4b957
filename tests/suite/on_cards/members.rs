//! Binaries that are loaded straight from an archive.

use std::process::Command;

use kit::VirtualHost;
use kit::fixtures::{binaries, mixed_host, mixed_host_loaded};
use kit::needs;

use crate::support::{on_cards, on_virtual_cards, run};

fn packed() -> VirtualHost {
    let host = mixed_host();
    let script = "tar -czf d.tar.gz -C bins . && mv bins unpacked";
    run(Command::new("sh").args(["-c", script]).current_dir(host.path(""))).exits(0);
    host
}

#[test]
fn the_command_loads_members() {
    needs!(VirtualCards);
    let host = packed();
    run(&mut on_cards(&host, "load -k vadd d.tar.gz")).exits(0).prints(&["d.tar.gz!/final.xclbin"]);
    assert_eq!(host.loaded(), mixed_host_loaded());
}

#[test]
fn the_library_loads_members() {
    on_virtual_cards(packed, |host| {
        let cards = xclmatch::Request::new("vadd").path(host.path("d.tar.gz")).load().unwrap();
        assert_eq!((cards.len(), host.loaded()), (4, mixed_host_loaded()));
    });
}

#[test]
fn run_hands_on_a_path_that_reads_as_the_member_and_cannot_be_written() {
    needs!(VirtualCards);
    let host = packed();
    // It must also work for a child that has closed its descriptors.
    let script = r#"cmp {xclbin} unpacked/final.xclbin && ! echo >>"$XCLMATCH_XCLBIN" &&
        bash -c 'for fd in $(seq 3 30); do eval "exec $fd>&-"; done; cmp "$XCLMATCH_XCLBIN" unpacked/final.xclbin'"#;
    for flag in ["", "--confine"] {
        let words = format!("run {flag} d.tar.gz!/final.xclbin -- sh -c");
        run(on_cards(&host, &words).arg(script)).exits(0);
    }
    assert_eq!(host.loaded()[0].1, binaries()[0].1.uuid_text());
}

#[test]
fn a_command_that_changes_its_user_reads_a_member_through_a_descriptor() {
    needs!(VirtualCards);
    if !nix::unistd::geteuid().is_root() {
        return crate::support::skip("only root can change its user");
    }
    let host = packed();
    let script = r#"exec 9<"$XCLMATCH_XCLBIN"; exec setpriv --reuid 65534 head -c 7 /dev/fd/9"#;
    run(on_cards(&host, "run d.tar.gz!/final.xclbin -- sh -c").arg(script))
        .exits(0)
        .prints(&["xclbin2"]);
}

#[test]
fn a_folder_that_was_not_unpacked_is_not_taken_for_the_root() {
    needs!(VirtualCards);
    let host = packed();
    kit::write(host.path("script"), r#"mkdir -p "$XCLMATCH_DIR/tmp""#);
    run(&mut on_cards(&host, "run d.tar.gz!/final.xclbin -- sh script"))
        .exits(1)
        .complains(&["mkdir"]);
}
