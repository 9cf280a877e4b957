//! XRT 2.25's own `xrt-smi` and `xclbinutil`, as oracles.

use kit::fixtures::{MIXED, NPU};
use kit::shells::{F1, U50, U250_SHELL};
use kit::{VirtualHost, Xrt, needs};
use serde_json::Value;

use crate::support::{column, corpus, on_cards, run};

#[test]
fn what_xrt_smi_prints_names_the_devices_that_sysfs_does() {
    needs!(VirtualCards);
    let host = VirtualHost::on(Xrt::New);
    for (address, shell) in MIXED.iter() {
        host.card(address, shell);
    }
    host.card("0000:17:00.1", &U250_SHELL);
    host.card("0000:18:00.1", &U50).set("ready", "0x0");
    host.card("0000:00:1d.0", &F1);
    host.npu(NPU);
    let script = "xrt-smi examine > text && xrt-smi examine --format JSON --output json";
    run(host.command("sh").args(["-c", script])).exits(0);
    let facts = |words: &str| {
        let devices = run(&mut on_cards(&host, words)).exits(0).json()["devices"].take();
        let fields =
            ["id", "name", "family", "board", "state", "npu", "interface_uuids", "rom_timestamp"];
        fields.map(|field| column(&devices, field))
    };
    let live = facts("devices --json");
    assert_eq!(live[0].len(), 8);
    assert_eq!(facts("devices --json --cards text"), live);
    assert_eq!(facts("devices --json --cards json"), live);
}

/// Returns the values of a label in a report, in order.
fn values<'a>(report: &'a str, label: &str) -> Vec<&'a str> {
    let value = |line: &'a str| line.trim().strip_prefix(label)?.strip_prefix(':').map(str::trim);
    report.lines().filter_map(value).collect()
}

fn sorted(mut items: Vec<String>) -> Vec<String> {
    items.sort();
    items
}

#[test]
fn info_agrees_with_xclbinutil_on_the_corpus() {
    needs!(VirtualCards);
    let Some(corpus) = corpus() else { return };
    let host = VirtualHost::on(Xrt::New);
    run(std::process::Command::new("cp").arg("-r").arg(corpus).arg(host.path("corpus"))).exits(0);
    run(std::process::Command::new("chmod").args(["-R", "u+w"]).arg(host.path("corpus"))).exits(0);
    let found = run(&mut on_cards(&host, "info corpus --json")).exits(0).json();
    let mut compared = 0;
    for binary in found["binaries"].as_array().unwrap() {
        let path = binary["path"].as_str().unwrap();
        let ran = run(host.command("xclbinutil").args(["--info", "--input", path]));
        if ran.code != Some(0) {
            // Unlike the runtime, the tool follows the stale CONNECTIVITY of this one.
            let is_stale = path.ends_with("k26-dfx-slot0.xclbin");
            assert!(is_stale || !binary["defect"].is_null(), "{path}: {ran:?}");
            continue;
        }
        let theirs =
            |label| values(&ran.out, label).into_iter().map(str::to_owned).collect::<Vec<_>>();
        let one = |field: &str| column(&Value::Array(vec![binary.clone()]), field);
        assert_eq!(one("uuid"), theirs("UUID (xclbin)"), "{path}");
        assert_eq!(one("rom_timestamp"), theirs("Feature ROM TimeStamp"), "{path}");
        let interfaces = binary["interface_uuids"].as_array().unwrap();
        // Where there is an interface UUID, it shows that in place of the header's static one.
        let static_uuid = interfaces.first().unwrap_or(&binary["static_uuid"]).as_str().unwrap();
        assert_eq!(
            static_uuid.replace('-', ""),
            theirs("Static UUID")[0].replace('-', ""),
            "{path}"
        );
        assert_eq!(*interfaces, theirs("UUID (IINTF)"), "{path}");
        // The header's name may be empty or cut, where xclmatch takes the XML's.
        let header = theirs("Platform VBNV").remove(0);
        assert!(header == "<not defined>" || one("platform")[0].starts_with(&header), "{path}");
        assert_eq!(column(&binary["memory"], "name").len(), theirs("Bank Used").len(), "{path}");
        // It takes the kernels from BUILD_METADATA, and so shows none where that is missing.
        if !theirs("Kernel").is_empty() {
            let kernels = binary["kernels"].as_array().unwrap();
            let shown =
                |kernel: &&Value| theirs("Kernel").iter().any(|name| kernel["name"] == **name);
            assert_eq!(kernels.iter().filter(shown).count(), theirs("Kernel").len(), "{path}");
            let units = kernels
                .iter()
                .filter(shown)
                .flat_map(|kernel| kernel["compute_units"].as_array().unwrap());
            let units = units.map(|unit| unit.as_str().unwrap().to_owned()).collect();
            assert_eq!(sorted(units), sorted(theirs("Instance")), "{path}");
        }
        compared += 1;
    }
    assert!(compared >= 22, "{compared}");
}
