//! Config files: where they are, their mistakes, shells and bans.

use kit::shells::U50;
use kit::{Shell, Xclbin};

use crate::support::{Desk, column, run};

fn banned(desk: &Desk, config: &str) -> Vec<bool> {
    desk.write("c.toml", config);
    column(&desk.json("devices --config c.toml")["devices"], "banned")
        .iter()
        .map(|why| why != "null")
        .collect()
}

#[test]
fn entries_match_whole_words_and_all_their_keys() {
    let desk = Desk::mixed();
    for (config, expected) in [
        ("", [false; 4]),
        ("[[ban]]\nname = 'U50'", [true, true, false, false]),
        ("[[ban]]\nname = 'u5'", [false; 4]),
        ("[[ban]]\nname = 'u50'\naddress = '5e:00.1'", [false, true, false, false]),
        ("[[ban]]\nvendor = 'xilinx'", [true; 4]),
        ("[[ban]]\nplatform = 'Xilinx'", [true; 4]),
        ("[[ban]]\ntype = 'gpu'", [false; 4]),
        ("[[allow]]\nname = 'u200'\n[[allow]]\nname = 'xdma_base_3'", [true, true, false, false]),
        ("[[allow]]\ntype = 'fpga'\n[[ban]]\nname = 'u200'", [false, false, true, false]),
    ] {
        assert_eq!(banned(&desk, config), expected, "{config}");
    }
    desk.run("devices --config c.toml").prints(&["banned by c.toml:4"]);
    desk.run("check bins/vadd_u50.xclbin --config c.toml")
        .exits(1)
        .prints(&["blocked on af:00.1 (banned)"]);
}

#[test]
fn the_users_file_adds_to_the_systems_and_cannot_widen_it() {
    let desk = Desk::mixed();
    desk.write("etc/xclmatch/config.toml", "[[allow]]\nname = 'u50'\n");
    desk.write(
        "home/.config/xclmatch/config.toml",
        "[[allow]]\ntype = 'fpga'\n[[ban]]\naddress = '3b:00.1'\n",
    );
    // This gives the folder of the config that bans each card.
    let states = |variable, folder, words| {
        let devices = run(desk.command(words).env(variable, desk.path(folder))).json();
        column(&devices["devices"], "banned")
            .iter()
            .map(|why| why.rsplit('/').nth(2).unwrap_or("-").to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(states("HOME", "home", "devices --json"), [".config", "-", "etc", "etc"]);
    assert_eq!(
        states("XDG_CONFIG_HOME", "home/.config", "devices --json"),
        [".config", "-", "etc", "etc"]
    );
    assert_eq!(
        states("HOME", "home", "devices --json --config /dev/null"),
        ["-", "-", "etc", "etc"]
    );
}

#[test]
fn no_flag_and_no_variable_lifts_the_systems_bans() {
    let desk = Desk::with_card(&kit::shells::U50);
    kit::fixtures::write_binaries(&desk.path("bins"));
    desk.write("own.toml", "[[allow]]\ntype = 'fpga'\n");
    for system in ["etc/xclmatch/config.toml", "etc/xdg/xclmatch/config.toml"] {
        let file = desk.write(system, "[[ban]]\nname = 'u50'\n");
        let mut find = desk.command("find -k vadd bins --config own.toml");
        run(find.env("XDG_CONFIG_DIRS", "/nowhere")).exits(1).complains(&["banned by", system]);
        std::fs::remove_file(file).unwrap();
    }
    desk.run("find -k vadd bins --config own.toml").exits(0);
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let desk = Desk::new();
    for (config, phrases) in [
        ("\n\npath = ['a']", ["line 3: unknown key `path`", "nearest valid key is `paths`"]),
        ("[[ban]]\nname = 'a'\n\nvendr = 'b'", ["line 4: unknown key `vendr`", "`vendor`"]),
        (
            "[[shell]]\nname = 'a'\ninterface_uuids = ['b']",
            ["line 3", "nearest valid key is `interface_uuid`"],
        ),
        ("[[shell]]\nname = 'a'\ninterface_uuid = '12'", ["line 3", "not a UUID"]),
        ("\n[[shell]]\nname = 'xilinx_u50_new_1'", ["line 2", "needs an identifier"]),
        (
            "[[shell]]\nname = 'a'\nrom_timestamp = 1\nneeds_base = 'b'",
            ["line 1", "no known shell"],
        ),
        ("[[ban]]\nname = 'u2*'", ["line 2", "wildcard"]),
        ("[[ban]]\ntype = 'fgpa'", ["line 2", "unknown type"]),
        ("[[ban]]\naddress = '3b'", ["line 2", "not a PCI address"]),
        ("[[ban]]", ["line 1", "empty"]),
        ("```toml\npaths = ['a']\n```", ["line 1", "Markdown code fence"]),
        ("paths = ['a']\n```", ["line 2", "Markdown code fence"]),
        ("paths = [“a”]", ["line 1", "typographic quotes"]),
        ("[[ban]]\nname = “alveo u50”", ["line 2", "typographic quotes"]),
        ("version = 2", ["line 1", "upgrade"]),
        ("paths = [", ["line 1", "TOML"]),
    ] {
        desk.write("c.toml", config);
        desk.run("devices --config c.toml").exits(2).complains(&["c.toml"]).complains(&phrases);
    }
    desk.run("devices --config absent.toml").exits(2);
    desk.run("devices --sysroot absent").exits(2).complains(&["not a folder"]);
}

#[test]
fn a_users_shell_has_a_name_and_completes_a_vendor_report() {
    let desk = Desk::new();
    let shell = Shell {
        interfaces: &["0123456789abcdef0123456789abcdef"],
        platform: "acme_x1_dma_1_0",
        ..U50
    };
    Xclbin::new(&shell, &["vadd"]).write(desk.path("a"));
    desk.write(
        "report",
        "[0000:01:00.1] : acme_x1_base  00112233-4455-6677-8899-AABBCCDDEEFF  user(inst=128)  Yes",
    );
    desk.run("check a --cards report").exits(1).prints(&["unknown", "add the shell"]);
    desk.write("etc/xclmatch/config.toml", "\u{feff}[[shell]]\r\nname = 'acme_x1_base'\r\nlogic_uuids = ['00112233445566778899aabbccddeeff']\r\ninterface_uuid = '01234567-89AB-CDEF-0123-456789ABCDEF'\r\n");
    desk.run("check a --cards report").exits(0).prints(&["built for acme_x1_base"]);
    desk.run("check a --shell acme_x1_base").exits(0);
}

#[test]
fn a_byte_that_is_no_text_is_harmless_in_a_comment_and_an_error_in_a_value() {
    let desk = Desk::new();
    kit::Xclbin::new(&kit::shells::U50, &["vadd"]).write(desk.path("café/a"));
    desk.write("c.toml", [&b"# caf\xe9\n"[..], "paths = ['café']".as_bytes()].concat());
    desk.run("scan --config c.toml").exits(0).prints(&["1 binary in café"]);
    desk.write("c.toml", b"# caf\xe9\npaths = ['caf\xe9']");
    desk.run("scan --config c.toml").exits(2).complains(&["c.toml: line 2:", "not UTF-8"]);
    desk.write("c.toml", b"p\0a\0t\0h\0s\0");
    desk.run("scan --config c.toml").exits(2).complains(&["UTF-16 without a byte order mark"]);

    let row = b"[0000:3b:00.1] : xilinx_u200_xdma_201830_2 0x5d1211e8 user(inst=128) Yes\n";
    desk.write("report", [&b"Bienvenue \xe0 bord\n"[..], row].concat());
    desk.run("devices --cards report").exits(0).prints(&["xilinx_u200_xdma_201830_2 ready"]);
    desk.write("report", [b"\n", &row[..30], b"\xe9", &row[30..]].concat());
    desk.run("devices --cards report").exits(2).complains(&["line 2:", "not UTF-8"]);
}
