//! `generate host`. The tests of the bindings load and run through its wrappers.

use std::process::Command;

use kit::companions::mlir_aie;
use kit::instructions::Stream;
use kit::shells::{U50, U55C};
use kit::{Kernel, Xclbin, needs, project};

use crate::support::{Desk, Ran, run};

/// Compiles a program that includes the C++ wrapper for these binaries.
fn compile(desk: &Desk, binaries: &str, program: &str) -> Ran {
    desk.write(
        "kernels.hpp",
        desk.run(&format!("generate host --language cpp {binaries}")).exits(0).out,
    );
    let source = desk.write("host.cpp", format!("#include \"kernels.hpp\"\n{program}"));
    let mut compiler = Command::new("c++");
    compiler.args(["-std=gnu++17", "-fsyntax-only", "-Wall", "-Wextra", "-Werror"]);
    compiler.args(["-isystem/usr/include/xrt", "-I"]).arg(project().join("bindings/c/include"));
    run(compiler.arg(source))
}

/// Has mypy check a program that imports the Python wrapper for these binaries.
fn type_check(desk: &Desk, binaries: &str, program: &str) -> Ran {
    desk.write(
        "kernels.py",
        desk.run(&format!("generate host --language python {binaries}")).exits(0).out,
    );
    let source = desk.write("host.py", format!("import kernels\n{program}"));
    let mut mypy = Command::new(project().join("target/venv/bin/mypy"));
    mypy.env("MYPYPATH", project().join("bindings/python")).current_dir(project());
    run(mypy.args(["--strict", "--cache-dir"]).arg(desk.path("cache")).arg(source))
}

#[test]
fn the_usual_mistakes_do_not_compile() {
    needs!(VirtualCards);
    let desk = Desk::new();
    kit::launch_cases::write_for_cards(&desk.path("b"));
    let calls = ["a, a, a, 3", "a, a, 3, a", "a, a, a, 3.0", "a, a, a", "floats, a, a, 3"];

    let lines = calls.map(|call| format!("vadd.run({call});")).join("\n");
    let program = format!(
        "void f(kernels::vadd &vadd, std::vector<int> &a, std::vector<float> &floats) {{\n{lines}\n}}"
    );
    let compiled = compile(&desk, "b/kernels.xclbin", &program).exits(1);
    let is_refused = |line| {
        compiled
            .err
            .lines()
            .any(|text| text.contains(&format!("host.cpp:{line}:")) && text.contains("error"))
    };
    assert_eq!(
        [2, 3, 4, 5, 6, 7].map(is_refused),
        [false, false, true, true, true, true],
        "{}",
        compiled.err
    );
    assert!(!compiled.err.lines().any(|text| text.contains(".hpp:") && text.contains("error")));

    let lines = calls.map(|call| format!("vadd.run({call})")).join("\n");
    let program = format!(
        "import numpy as np\nvadd = kernels.vadd(kernels.load()[0])\n\
         a, floats = np.ones(3, np.int32), np.ones(3, np.float32)\n{lines}"
    );
    let checked = type_check(&desk, "b/kernels.xclbin", &program).exits(1).prints(&["in 1 file"]);
    let is_refused = |line| checked.out.contains(&format!("host.py:{line}: error"));
    assert_eq!([5, 6, 7, 8, 9].map(is_refused), [false, true, true, true, true], "{}", checked.out);
}

#[test]
fn names_from_a_binary_never_become_code() {
    needs!(VirtualCards);
    let desk = Desk::new();
    let names = [
        "class",
        "self",
        "errno",
        "run",
        "a-b",
        "a_b",
        "__x",
        "9",
        "größe",
        "np",
        "k",
        "\"];exit(1)#",
        "*/??/",
        "a\\",
    ];
    let declarations = names.map(|name| format!("int {name}"));
    let mut kernels = vec![Kernel::new("k").args(&declarations)];
    kernels.extend(names[..10].iter().map(|name| Kernel::new(name)));
    kernels.extend(["x\");exit", "x\"+y\\"].map(Kernel::new));
    Xclbin::holding(&U50, kernels).write(desk.path("odd.xclbin"));
    compile(
        &desk,
        "--namespace 1-int odd.xclbin",
        "x1_int::class_ *a; x1_int::a_b_ *b; x1_int::x_y *c;",
    )
    .exits(0);
    type_check(&desk, "odd.xclbin", "a = kernels.class_, kernels.a_b_, kernels.x_y").exits(0);
}

#[test]
fn each_design_of_an_npu_has_a_class_with_its_sizes() {
    needs!(VirtualCards);
    let desk = Desk::new();
    for (folder, generation, words) in
        [("gemm_npu1", 3, 64), ("gemm_npu4", 4, 64), ("norm/build", 3, 4)]
    {
        mlir_aie(generation, words as usize).write(desk.path(format!("b/{folder}/final.xclbin")));
        desk.write(format!("b/{folder}/insts.bin"), Stream::vadd(generation as u8, words).long());
    }
    mlir_aie(3, 1).write(desk.path("b/attn.xclbin"));
    let program =
        "static_assert(kernels::gemm::bo2_bytes == 256 && kernels::norm::bo0_bytes == 16);
        void f(xclmatch::xrt_card &npu, std::vector<int> &a) { kernels::attn(npu, a).run(a, a); }";
    compile(&desk, "b", program).exits(0);
    type_check(&desk, "b", "kernels.attn(kernels.load()[0], instructions=b'')").exits(0);
    desk.run("generate host --language python b")
        .prints(&[r#"design=["attn", "norm", "{gemm_npu1,gemm_npu4}"]"#]);

    desk.write("b/gemm_npu4/insts.bin", Stream::vadd(4, 32).long());
    desk.run("generate host --language cpp b").exits(2).complains(&[
        "gemm_npu4",
        "other sizes",
        "gemm_npu1",
    ]);
}

#[test]
fn what_no_wrapper_could_call_is_named() {
    let desk = Desk::mixed();
    let generate = |binaries| desk.run(&format!("generate host --language cpp {binaries}"));
    generate("bins").exits(2).complains(&["bins/old/vadd.xclbin", "argument 2 of vadd"]);
    generate("absent").exits(2).complains(&["absent: no such file"]);
    let free = Kernel { protocol: "ap_ctrl_none", ..Kernel::new("filter") };
    Xclbin::holding(&U55C, [free]).write(desk.path("free.xclbin"));
    generate("free.xclbin").exits(2).complains(&["no binary has a kernel that a launcher can run"]);
    generate("free.xclbin bins/final.xclbin").exits(0).complains(&["`filter` is free-running"]);
    mlir_aie(3, 0).write(desk.path("npu.xclbin"));
    generate("npu.xclbin bins/final.xclbin").exits(2).complains(&["a wrapper for each kind"]);
}
