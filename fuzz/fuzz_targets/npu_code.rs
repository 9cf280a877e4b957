//! Any bytes as the AIE_PARTITION of a sound binary. It never fits two generations.

#![no_main]

use std::sync::LazyLock;

use xclmatch::{Binary, Config, Inventory, Verdict};

static NPUS: LazyLock<(Config, Inventory)> = LazyLock::new(|| {
    let config = Config::default();
    let npus = Inventory::from_shells(["npu1", "npu4"], &config).unwrap();
    (config, npus)
});

static SOUND: LazyLock<Vec<u8>> = LazyLock::new(|| kit::NpuDesign::new(4, 3).section());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (config, npus) = &*NPUS;
    // The input is laid over a sound section, so that even an empty corpus reaches the code.
    let mut section = SOUND.clone();
    section.resize(section.len().max(bytes.len()), 0);
    for (own, byte) in section.iter_mut().zip(bytes) {
        *own ^= byte;
    }
    let image = kit::Xclbin { uuid: Some(1), ..kit::Xclbin::npu(4, 3) };
    let image = image.with(kit::kind::AIE_PARTITION, section).bytes();
    if let Ok(binary) = Binary::from_bytes("input", &image) {
        let fits = |npu| xclmatch::judge(&binary, npu, config).verdict == Verdict::Compatible;
        assert!(!npus.devices.iter().all(fits));
    }
});
