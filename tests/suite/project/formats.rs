//! What users stored with version 1 opens whole, and the published schema is the real one.
//! The files in `fixtures/v1` never change.

use serde_json::{Value, json};

use crate::support::{Desk, column, follows_schema};

fn desk() -> Desk {
    let desk = Desk::mixed();
    std::os::unix::fs::symlink(kit::project().join("fixtures"), desk.path("fixtures")).unwrap();
    desk
}

#[test]
fn a_version_1_inventory_opens_with_every_field() {
    let desk = desk();
    let stored: Value =
        serde_json::from_slice(&std::fs::read(desk.path("fixtures/v1/inventory.json")).unwrap())
            .unwrap();
    let read = desk.json("devices --cards fixtures/v1/inventory.json");
    assert_eq!(column(&read["devices"], "id"), column(&stored["devices"], "id"));
    for (index, device) in stored["devices"].as_array().unwrap().iter().enumerate() {
        for (field, value) in device.as_object().unwrap().iter() {
            assert_eq!(&read["devices"][index][field], value, "{field}");
        }
    }
    desk.run("check bins/final.xclbin bins/kernels.bin --cards fixtures/v1/inventory.json")
        .exits(0);
}

#[test]
fn a_version_1_config_opens_with_every_key() {
    let report = desk().json("scan --config fixtures/v1/config.toml");
    assert_eq!(report["binaries"][0]["path"], "fixtures/v1/../bins/fft.xclbin");
    assert_eq!(
        column(&report["devices"], "banned"),
        [
            "null",
            "banned by fixtures/v1/config.toml:32",
            "banned by fixtures/v1/config.toml:29",
            "null"
        ]
    );
    let shells = desk().json("shells --config fixtures/v1/config.toml");
    assert_eq!(shells["shells"][0]["rom_timestamp"], 1_540_000_000);
    let expected = json!({
        "name": "acme_x1_shell_1", "platform": "acme_x1_dma_202410_1", "family": "alveo", "board": "x1", "part": "xcvu13p",
        "interface_uuid": "fedcba9876543210fedcba9876543210", "logic_uuids": ["00112233445566778899aabbccddeeff"],
        "rom_timestamp": null, "needs_base": "acme_x1_base_1", "source": "made up",
        "origin": "config",
    });
    assert_eq!(shells["shells"][2], expected);
}

#[test]
fn a_stored_baseline_opens_and_its_digests_still_hold() {
    let desk = desk();
    let diff = "diff fixtures/baseline-0.3.json";
    desk.run(&format!("{diff} fixtures/designs"))
        .exits(0)
        .prints(&["No difference", "3 files before"]);
    desk.run(&format!("{diff} fixtures/designs/strix"))
        .exits(1)
        .prints(&["1 design lost", "2 designs moved"]);
}

/// Every test that reads JSON output checks it against this file.
#[test]
fn the_published_schema_is_current_and_can_refuse() {
    let published = std::fs::read_to_string(kit::project().join("docs/schema.json")).unwrap();
    assert!(
        Desk::new().run("generate schema").out == published,
        "write docs/schema.json again with `xclmatch generate schema`"
    );
    let mut report = Desk::mixed().json("scan bins");
    report["matches"][0]["verdict"] = json!("maybe");
    assert!(follows_schema(&report).is_err());
}
