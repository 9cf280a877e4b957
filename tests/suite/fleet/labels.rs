//! Labels and constraints select exactly the nodes that the matcher would.

use std::collections::{BTreeMap, BTreeSet};

use kit::shells::{U50, U55C, U200};
use kit::{Shell, Xclbin};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use xclmatch::{Binary, Config, Device, Inventory, Verdict};

use crate::matching::oracle;
use crate::support::{Desk, column, draw, seeded};
use xclbin::Family;

/// Writes `fleet/<host>.json` for each host, with the given devices of an inventory.
fn write_fleet(desk: &Desk, hosts: impl IntoIterator<Item = Vec<Value>>) {
    for (number, mut devices) in hosts.into_iter().enumerate() {
        for (slot, device) in devices.iter_mut().enumerate() {
            device["host"] = json!(format!("node{number}"));
            device["id"] = json!(format!("0000:{slot:02x}:00.1"));
        }
        desk.write(
            format!("fleet/node{number}.json"),
            json!({"schema": 1, "devices": devices}).to_string(),
        );
    }
}

/// Returns the features that `fleet labels` gives each host.
fn slurm_features(desk: &Desk) -> BTreeMap<String, Vec<String>> {
    let parse = |line: &str| {
        let (host, features) =
            line.strip_prefix("NodeName=").unwrap().split_once(" Features=").unwrap();
        (host.to_owned(), features.split(',').map(str::to_owned).collect())
    };
    desk.run("fleet labels --format slurm --cards fleet").exits(0).out.lines().map(parse).collect()
}

/// Returns true in the two cases that features cannot express, where a node that fits is left out.
fn features_cannot_express(binary: &Binary, device: &Device) -> bool {
    // The card names no part, and the binary names another than the usual one of the card's board.
    let board = device.board.as_deref().unwrap_or_default();
    let chip = board.trim_start_matches("aws-").split('-').next().unwrap();
    let has_odd_part = device.part.is_none()
        && binary.family != Family::Edge
        && binary.part.as_ref().is_some_and(|part| *part != format!("xc{chip}"));
    // The binary is for a shell that the catalog lacks, and is named for another family's board.
    let has_odd_name = binary.family != device.family
        && binary.interface_uuids.iter().any(|uuid| uuid.as_str().starts_with("abab"));
    has_odd_part || has_odd_name
}

#[test]
fn a_node_satisfies_the_constraint_exactly_when_a_card_of_it_fits() {
    let desk = Desk::new();
    let mut runner = TestRunner::new(seeded(1));
    oracle::populate(&desk.host);
    desk.host.npu("0000:c5:00.1", "0x1502", "0x00");
    desk.host.npu("0000:c6:00.1", "0x17f0", "0x10");
    desk.host.edge_board("xilinx_kv260_base_1_0", "");
    let mut cards = desk.json("devices")["devices"].as_array().unwrap().clone();
    cards.retain(|card| card["state"] != "in-use" && card["state"] != "offline");
    let nodes = prop::collection::vec(prop::collection::vec(prop::sample::select(cards), 1..4), 80);
    write_fleet(&desk, draw(&nodes, &mut runner));
    let features = slurm_features(&desk);

    let kria = Xclbin::new(&Shell::timestamped("xilinx_kv260_base_1_0", "xck26", 0), &["dpu"]);
    let others = prop::sample::select(vec![
        Xclbin::npu(4, 3),
        Xclbin::npu(8, 4),
        Xclbin::npu(8, 3),
        kria.clone().ps_kernel(183),
        kria.clone().ps_kernel(62),
        kria,
    ]);
    let releases = prop::collection::vec(prop_oneof![8 => oracle::binaries(), 1 => others], 1..3);
    let config = Config::default();
    let devices = Inventory::from_files([desk.path("fleet")], &config).unwrap().devices;
    let mut served = 0;
    let mut served_with_several_interfaces = 0;
    let mut narrowed = 0;
    for case in 0..200 {
        let release = draw(&releases, &mut runner);
        for (index, binary) in release.iter().enumerate() {
            binary.write(desk.path(format!("{case}/{index}")));
        }
        let constraint = desk.run(&format!("fleet constraint {case}")).out;
        let mut admitted = BTreeSet::new();
        for (host, own) in &features {
            if constraint.trim().split('|').any(|feature| own.iter().any(|own| own == feature)) {
                admitted.insert(host);
            }
        }

        let binaries = xclmatch::scan([desk.path(case.to_string())]).unwrap().binaries;
        let mut fitting = BTreeSet::new();
        for device in &devices {
            let fits =
                |binary| xclmatch::judge(binary, device, &config).verdict == Verdict::Compatible;
            if !binaries.iter().any(fits) {
                continue;
            }
            let host = device.host.as_ref().unwrap();
            fitting.insert(host);
            let is_excused = binaries.iter().any(|binary| features_cannot_express(binary, device));
            assert!(
                admitted.contains(host) || is_excused,
                "{device:?} is left out for {release:?}"
            );
        }
        assert!(admitted.is_subset(&fitting), "a wrong node is admitted for {release:?}");

        if admitted != fitting {
            narrowed += 1;
        }
        if !admitted.is_empty() {
            served += 1;
            if binaries.iter().all(|binary| binary.interface_uuids.len() > 1) {
                served_with_several_interfaces += 1;
            }
        }
    }
    assert!(served > 100, "{served}");
    assert!(served_with_several_interfaces > 0);
    assert!(narrowed < 60, "{narrowed}");
}

#[test]
fn two_cards_that_each_offer_one_interface_do_not_serve_a_binary_that_needs_both() {
    let desk = Desk::mixed();
    let both = Xclbin {
        interfaces: vec![U50.interfaces[0].into(), U55C.interfaces[0].into()],
        ..Xclbin::new(&U50, &["vadd"])
    };
    both.write(desk.path("both"));
    let labels = desk.run("fleet labels").exits(0).out;
    let constraint = desk.run("fleet constraint both").exits(0).out;
    assert!(!constraint.contains(['&', '|']) && !labels.contains(constraint.trim()));
}

/// Clusters keep these names in their configs.
#[test]
fn feature_names_stay_the_same() {
    let desk = Desk::mixed();
    let several = Xclbin {
        interfaces: ["4444444444444444444444444444abcd", "807a580e5f507d48484d26c2217aa787"]
            .map(String::from)
            .into(),
        ..Xclbin::new(&kit::shells::U250_SHELL, &["k"])
    };
    let aws = Xclbin::new(&kit::shells::F1, &["k"]).with(kit::kind::BITSTREAM, "agfi-0");
    for (binary, feature) in [
        (Xclbin::new(&U50, &["k"]), "xcl-16e2362f82d2feab35529da27134b76d-xcu50"),
        (Xclbin { signed: true, ..Xclbin::new(&U200, &["k"]) }, "xcl-ts1561465320-xcu200-signed"),
        (several, "xcl-set-76bce5a9e41b56d8969437f54079fc0c"),
        (aws, "xcl-aws-vu9p-f1-04261818-xcvu9p"),
        (Xclbin::npu(4, 3), "xcl-npu-gen3-width4"),
    ] {
        binary.write(desk.path("a"));
        assert_eq!(desk.run("fleet constraint a").exits(0).out.trim(), feature);
    }
}

#[test]
fn what_cannot_be_proven_is_refused_and_a_banned_card_gives_no_label() {
    let desk = Desk::mixed();
    Xclbin::new(&U50, &["vadd"]).without(kit::kind::PARTITION).write(desk.path("unproven"));
    for path in ["unproven", "bins/test.xclbin"] {
        let ran = desk.run(&format!("fleet constraint {path}")).exits(1);
        assert_eq!(ran.complains(&["left out", "no node fits"]).out, "");
    }
    desk.write("c.toml", "[[ban]]\nname = 'u200'");
    let labels = desk.run("fleet labels --config c.toml").exits(0);
    assert!(!labels.out.contains("xcu200"));
    labels.complains(&["0000:af:00.1 gives no label"]);
    desk.write("saved", desk.run("devices --json").out.replace("\"desk\"", "\"a State=DOWN\""));
    desk.run("fleet labels --cards saved").exits(2).complains(&["cannot be a Slurm node's name"]);
}

#[test]
fn a_downloading_card_is_not_assumed_to_take_unsigned_binaries() {
    let desk = Desk::new();
    desk.host.card("0000:3b:00.1", &U50).set("kdsstat", "unable to give xclbin id");
    let labels = desk.run("fleet labels").exits(0).complains(&["0000:3b:00.1 is downloading"]).out;
    assert!(labels.trim().split(',').all(|label| label.ends_with("-signed")), "{labels}");
    assert_eq!(column(&desk.json("fleet gres")["gres"], "type"), ["u50_16e2362f"]);
}

#[test]
fn a_part_that_can_only_be_guessed_is_warned_of_and_can_be_configured() {
    let shell = Shell {
        name: "acme_x1_base",
        platform: "acme_x1_base_1_0",
        part: "xcku15p",
        interfaces: &["abababababababababababababababab"],
        ..U50
    };
    let desk = Desk::with_card(&shell);
    Xclbin::new(&shell, &["vadd"]).write(desk.path("a"));
    let feature = desk.run("fleet constraint a").exits(0).out;
    assert!(
        !desk.run("fleet labels").complains(&["labels assume xcx1"]).out.contains(feature.trim())
    );
    let entry = format!(
        "[[shell]]\nname = 'acme_x1_base'\npart = 'xcku15p'\ninterface_uuid = '{}'",
        shell.interfaces[0]
    );
    desk.write("etc/xclmatch/config.toml", entry);
    assert_eq!(desk.run("fleet labels").prints(&[feature.trim()]).err, "");
}

/// Applies Kubernetes' rule for a label's name and for its value.
fn is_label_word(word: &str) -> bool {
    let is_end = |c: char| c.is_ascii_alphanumeric();
    word.len() <= 63
        && word.starts_with(is_end)
        && word.ends_with(is_end)
        && word.chars().all(|c| is_end(c) || "-_.".contains(c))
}

#[test]
fn kubernetes_labels_are_valid_whatever_a_shell_is_called() {
    let desk = Desk::new();
    let mut runner = TestRunner::new(seeded(1));
    let pieces = prop::sample::select(vec![
        "_",
        "-",
        ".",
        "=",
        "/",
        "é",
        "\n",
        " ",
        "#",
        "a",
        "aws-",
        "xilinx_aws-",
        "-04261818",
        "longlonglonglonglonglong",
    ]);
    let names = prop::collection::vec(
        prop::collection::vec(pieces, 0..9).prop_map(|pieces| pieces.concat()),
        60,
    );
    let card = |(index, name): (usize, String)| {
        let family = ["alveo", "aws", "edge"][index % 3];
        json!({"id": index.to_string(), "name": name, "family": family, "interface_uuids": [format!("{:064x}", index + 1)]})
    };
    let cards: Vec<Value> = draw(&names, &mut runner).into_iter().enumerate().map(card).collect();
    desk.write("saved", json!({"schema": 1, "devices": cards}).to_string());
    let file = desk.run("fleet labels --format nfd --cards saved").exits(0).out;
    assert!(file.lines().count() > 60);
    for line in file.lines() {
        let (name, value) = line
            .strip_prefix("xclmatch.feature.node.kubernetes.io/")
            .unwrap()
            .split_once('=')
            .unwrap();
        assert!(is_label_word(name) && is_label_word(value), "{line}");
    }
}

#[test]
fn the_affinity_asks_for_the_labels_of_the_feature_file() {
    let desk = Desk::mixed();
    let file = desk.run("fleet labels --format nfd").exits(0).out;
    let affinity = desk
        .run("fleet constraint --format kubernetes bins/fft.xclbin bins/final.xclbin")
        .exits(0)
        .out;
    let keys = affinity.lines().filter_map(|line| line.trim().strip_prefix("- key: "));
    assert_eq!(
        keys.map(|key| file.contains(&format!("{key}={}\n", U50.name))).collect::<Vec<_>>(),
        [true, false]
    );
}

#[test]
fn a_thousand_cards_read_as_a_few_shells() {
    let desk = Desk::mixed();
    let cards = desk.json("devices")["devices"].as_array().unwrap().clone();
    write_fleet(
        &desk,
        (0..250).map(|node| {
            if node == 7 || node == 99 { cards.clone() } else { vec![cards[0].clone(); 4] }
        }),
    );
    let scan = desk.run("scan bins --cards fleet").exits(0).prints(&[
        "xilinx_u50_gen3x16_xdma_base_5 250 996 1 996 ready",
        "final.xclbin vadd 996 cards on 250 hosts",
    ]);
    assert!(scan.out.lines().count() < 32);
    let release = "check bins/final.xclbin bins/kernels.bin --cards fleet --every-device";
    desk.run(release)
        .exits(1)
        .prints(&["unserved: xilinx_u200_xdma_201830_2, 2 cards at node7, node99"]);
    assert_eq!(
        column(
            &desk.json("fleet constraint bins/kernels.bin bins/fft.xclbin --cards fleet")["nodes"],
            "host"
        ),
        ["node7", "node99"]
    );
    desk.run("fleet constraint bins/fft.xclbin --cards fleet")
        .exits(1)
        .complains(&["no node fits"]);
}
