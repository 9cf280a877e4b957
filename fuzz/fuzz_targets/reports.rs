//! Any bytes as an inventory, a vendor report or an emconfig.json.

#![no_main]

use std::sync::LazyLock;

use xclmatch::{Binary, Config, Inventory};

static CONFIG: LazyLock<Config> = LazyLock::new(Config::default);
static BINARIES: LazyLock<Vec<Binary>> =
    LazyLock::new(|| xclmatch::scan([kit::project().join("fixtures/bins")]).unwrap().binaries);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match Inventory::from_bytes("input", bytes, &CONFIG) {
        Err(error) => assert!(!error.to_string().contains(|c: char| c.is_control() && c != '\n')),
        Ok(inventory) => {
            for (device, binary) in
                inventory.devices.iter().take(4).flat_map(|d| BINARIES.iter().map(move |b| (d, b)))
            {
                assert!(!xclmatch::judge(binary, device, &CONFIG).reasons.is_empty());
            }
        }
    }
});
