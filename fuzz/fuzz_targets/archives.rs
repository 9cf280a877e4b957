//! Any bytes as an archive that was named.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = std::env::temp_dir().join(format!("xclmatch-fuzz-{}", std::process::id()));
    std::fs::write(&path, bytes).unwrap();
    let result = xclmatch::scan([&path]);
    std::fs::remove_file(&path).unwrap();
    assert!(result.iter().flat_map(|scan| &scan.binaries).all(|binary| binary.size > 0));
});
