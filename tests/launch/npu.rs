//! An mlir-aie design, whose instructions the launcher supplies.

use std::process::Command;

use kit::companions::{in_hex, mlir_aie, program, stream};
use kit::{VirtualHost, Xrt};
use xclmatch::Request;

use crate::{masks, says};

#[test]
fn the_caller_passes_only_data() {
    // XRT 2.13 knows no NPU.
    if Xrt::under_test() == Xrt::Old {
        return;
    }
    let set_up = || {
        let host = VirtualHost::default();
        host.npu(kit::fixtures::NPU);
        let files = [
            ("binary", stream(3, &[2])),
            ("hex", in_hex(&stream(3, &[3])).into()),
            ("strix", stream(4, &[3])),
            ("elf", program(".ctrltext")),
            ("none", "notes".into()),
        ];
        for (design, (folder, content)) in files.into_iter().enumerate() {
            // Real designs declare five buffers.
            let mut binary = mlir_aie(3, design);
            binary.kernels[0].args.extend(["bo3", "bo4"].map(|name| ("void*".into(), name.into())));
            binary.write(host.path(&format!("b/{folder}/final.xclbin")));
            kit::write(host.path(&format!("b/{folder}/insts.bin")), content);
        }
        assert!(
            Command::new("tar")
                .args(["czf", "b.tgz", "b"])
                .current_dir(host.path(""))
                .status()
                .unwrap()
                .success()
        );
        host
    };
    kit::on_virtual_cards(set_up, |host| {
        let launcher = |path, design| {
            Request::new("MLIR_AIE").path(path).design(design).load_native()?[0]
                .launcher("MLIR_AIE")
        };
        let mut cases = vec![("b", "binary", [11, 22, 0]), ("b", "hex", [11, 22, 33])];
        if cfg!(feature = "archives") {
            cases.push(("b.tgz", "hex", [11, 22, 33]));
        }
        for &(path, design, sums) in &cases {
            let vadd = launcher(path, design).unwrap();
            let a = vadd.buffer("bo0", &[1, 2, 3]).unwrap();
            let b = vadd.buffer("bo1", &[10, 20, 30]).unwrap();
            let mut out = vadd.zeroed::<i32>("bo2", 3).unwrap();
            vadd.run((&a, &b, &mut out)).unwrap();
            assert_eq!(out.to_vec().unwrap(), sums);
            says(vadd.run((3u64, &a, &b)), &["`void* bo0`", "takes a buffer"]);
        }
        assert_eq!(masks(host).len(), cases.len());

        // Neither a command that is used again nor a new one keeps a buffer that it was not given.
        let vadd = launcher("b", "hex").unwrap();
        let buffer = || vadd.buffer("bo0", &[1, 2, 3]).unwrap();
        let (a, mut out) = (buffer(), buffer());
        for _ in 0..2 {
            vadd.run((&a, &a, &mut out, &buffer(), &buffer())).unwrap();
            vadd.run((&a, &a, &mut out)).unwrap();
        }
        let runs = host.journal("execute");
        let addresses: Vec<&str> = runs[cases.len()..].iter().map(|run| &*run[2]).collect();
        assert_eq!(addresses, ["5", "3", "5", "3"]);
        drop((a, out, vadd));

        says(launcher("b", "strix"), &["are for npu4"]);
        says(launcher("b", "elf"), &["this is an ELF"]);
        says(launcher("b", "none"), &["no instruction stream"]);
    });
}
