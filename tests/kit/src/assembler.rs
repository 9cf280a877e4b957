//! Makes ELFs for an NPU with AMD's own assembler, which Debian ships with XRT 2.25.

use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;

use serde_json::json;

use crate::instructions::{Step, Stream};
use crate::{NpuDesign, VirtualHost, Xrt, project, write};

/// A kernel of a full ELF, with the name and the stream of each of its instances.
pub type ElfKernel<'a> = (&'a str, &'a [(&'a str, Stream)]);

/// Returns the program that calls the assembler. It is built again only when its source has changed.
fn program(host: &VirtualHost) -> &'static PathBuf {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    PROGRAM.get_or_init(|| {
        let source = project().join("tests/programs/assemble.cpp");
        let program = project().join("target/virtual-card/assemble");
        let mut compiler = host.command("c++");
        let changed = |path: &PathBuf| fs::metadata(path).and_then(|file| file.modified()).ok();
        if changed(&program) < changed(&source) {
            // Several processes may be at this at once.
            let draft = program.with_extension(std::process::id().to_string());
            compiler.arg(source).args(["-std=c++17", "-laiebu", "-o"]).arg(&draft);
            assert!(compiler.status().unwrap().success());
            fs::rename(draft, &program).unwrap();
        }
        program
    })
}

fn assemble(host: &VirtualHost, kind: &str, input: &[u8]) -> Vec<u8> {
    write(host.path("input"), input);
    let ran = host.command(program(host)).args([kind, "input", "output"]).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    fs::read(host.path("output")).unwrap()
}

/// Returns a stream as an `insts.elf`.
pub fn instructions_elf(stream: &[u8]) -> Vec<u8> {
    assemble(&VirtualHost::on(Xrt::New), "instructions", stream)
}

/// Returns a full ELF whose kernels each declare five buffers. Each stream first loads the design.
pub fn full_elf(design: &NpuDesign, kernels: &[ElfKernel]) -> Vec<u8> {
    const LOAD_FIRST_PDI: [u32; 4] = [1 << 16 | 8, 0, 0, 0];
    let host = VirtualHost::on(Xrt::New);
    write(host.path("design.pdi"), design.image(&design.pdis[0]));
    let mut arguments = Vec::new();
    for index in 0..5 {
        let offset = format!("{:#x}", 8 * index);
        arguments.push(json!({"name": format!("arg_{index}"), "type": "char *", "offset": offset}));
    }
    let mut entries = Vec::new();
    for (name, instances) in kernels {
        let mut listed = Vec::new();
        for (id, stream) in *instances {
            let mut stream = stream.clone();
            stream.steps.insert(0, Step::Raw(LOAD_FIRST_PDI.into()));
            let mut bytes = stream.long();
            // The assembler takes the width of the program from the header.
            bytes[4] = design.columns as u8;
            let file = format!("{name}_{id}.bin");
            write(host.path(&file), bytes);
            listed.push(json!({"id": id, "TXN_ctrl_code_file": file}));
        }
        let pdis = json!([{"id": 1, "PDI_file": "design.pdi"}]);
        entries
            .push(json!({"name": name, "arguments": arguments, "instance": listed, "PDIs": pdis}));
    }
    assemble(&host, "full", json!({"xrt-kernels": entries}).to_string().as_bytes())
}

/// Returns a full ELF for Strix, whose kernel `main` adds so many numbers.
pub fn full_vadd(numbers: u32) -> Vec<u8> {
    full_elf(&NpuDesign::new(4, 4), &[("main", &[("sequence", Stream::vadd(4, numbers))])])
}
