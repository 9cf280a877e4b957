//! Any bytes as a binary, which is then judged against every kind of device.

#![no_main]

use std::sync::LazyLock;

use xclmatch::{Binary, Config, Device, Inventory};

static CONFIG: LazyLock<Config> = LazyLock::new(Config::default);
static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
    let shells = [kit::shells::U50.name, kit::shells::U200.name, kit::shells::F1.name, "npu4"];
    Inventory::from_shells(shells, &CONFIG).unwrap().devices
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(binary) = Binary::from_bytes("input", bytes) {
        assert!(
            binary
                .sections
                .iter()
                .all(|section| section.offset + section.size <= bytes.len() as u64)
        );
        for device in &*DEVICES {
            assert!(!xclmatch::judge(&binary, device, &CONFIG).reasons.is_empty());
        }
    }
});
