//! Any bytes as the device tree of a sound binary. `compatible` must mean that the driver agrees.

#![no_main]

#[allow(dead_code)]
#[path = "../../tests/virtual-card/src/checks.rs"]
mod checks;

use std::sync::LazyLock;

use xclmatch::{Binary, Config, Device, Inventory, Verdict};

static CARD: LazyLock<(Config, Device, checks::Shell)> = LazyLock::new(|| {
    let root = kit::project().join("fixtures/hosts/mixed");
    let config = Config::load(None, Some(&root)).unwrap();
    let device = Inventory::host(&config).devices.remove(0);
    let shell = checks::Shell::read(&root, &device.id);
    (config, device, shell)
});

libfuzzer_sys::fuzz_target!(|tree: &[u8]| {
    let (config, device, shell) = &*CARD;
    let empty = kit::Xclbin { uuid: Some(1), ..kit::Xclbin::new(&kit::shells::U50, &["k"]) };
    let image = empty.with(kit::kind::PARTITION, tree).bytes();
    if let Ok(binary) = Binary::from_bytes("input", &image)
        && xclmatch::judge(&binary, device, config).verdict == Verdict::Compatible
    {
        assert_eq!(checks::check(shell, &image), Ok(true));
    }
});
