//! Several designs on one NPU, which share its buffers and take turns with its contexts.

use std::fs;
use std::time::Duration;

use kit::VirtualHost;
use kit::companions::mlir_aie;
use kit::fixtures::NPU;
use kit::instructions::Stream;
use xclmatch::load::Native;
use xclmatch::{Cards, Error, ErrorKind, Launcher, Request};

use crate::npu::{contexts, contexts_of_others, on_npu, sums};
use crate::{LONG, MOMENT, says};

const ALL: [&str; 8] = ["add1", "add2", "add3", "add4", "add5", "add6", "add7", "add8"];

fn with_model(body: impl FnOnce(&VirtualHost)) {
    on_npu(false, |host| kit::launch_cases::write_for_npu(&host.path("")), body);
}

fn request(designs: &[&str]) -> Request {
    designs.iter().fold(Request::any_kernel().path("model"), |request, name| request.design(*name))
}

fn launcher(npus: &Cards<Native>, design: &str) -> Result<Launcher, Error> {
    npus[0].design(design)?.launcher("MLIR_AIE")
}

fn open_contexts(host: &VirtualHost) -> usize {
    contexts(host, "created") - host.journal("end-context").len()
}

#[test]
fn the_designs_of_one_load_are_one_card_and_share_its_buffers() {
    with_model(|host| {
        let npus = request(&["add2", "add3", "add2"]).load_native().unwrap();
        assert_eq!((npus.len(), open_contexts(host), host.journal("open").len()), (1, 2, 1));
        let [two, three] = ["add2", "add3"].map(|name| launcher(&npus, name).unwrap());
        let a = two.buffer("bo0", &[1, 2, 3]).unwrap();
        let [mut twice, mut out] = [(); 2].map(|()| two.zeroed::<i32>("bo2", 3).unwrap());
        two.start((&a, &a, &mut twice)).unwrap();
        three.run((&twice, &a, &mut out)).unwrap();
        assert_eq!(out.to_vec().unwrap(), [3, 6, 3]);

        assert!(npus[0].design("add3").unwrap().binary().path.ends_with("add3/final.xclbin"));
        says(npus[0].launcher("MLIR_AIE"), &["2 designs (add2, add3)", "the card's `design`"]);
        says(npus[0].design("add4"), &["none is `add4`"]);
        says(npus[0].design("final"), &["`final` fits several"]);
        drop((npus, two, three, a, twice, out));
        assert_eq!(open_contexts(host), 0);
    });
}

#[test]
fn all_are_loaded_or_none() {
    with_model(|host| {
        let refusal = |designs| request(designs).load_native().unwrap_err();
        let cases: [(&[&str], &str); 4] = [
            (&["add1", "add9"], "no binary is of design `add9`"),
            (&["add1", "strix"], "model/strix/final.xclbin"),
            (&["strix", "add1"], "model/strix/final.xclbin"),
            (&["add1", "add[23]"], "2 designs fit"),
        ];
        for (designs, cause) in cases {
            assert_eq!(refusal(designs).kind(), ErrorKind::NoFit);
            says(Err::<(), _>(refusal(designs)), &[cause]);
        }
        says(request(&ALL).kernel("MLIR_AIE(int)").load_native(), &["argument 0 of MLIR_AIE"]);
        assert!(host.journal("open").is_empty());

        let _others = contexts_of_others(host, 1);
        says(request(&["add1", "wide"]).load_native(), &["no free columns", "the design `wide`"]);
        assert_eq!((contexts(host, "created"), open_contexts(host)), (1, 0));
    });
}

#[test]
fn designs_may_be_copies_and_may_rename_their_kernels() {
    let write_files = |host: &VirtualHost| {
        for (name, kernel, design) in [("a", "MLIR_AIE", 0), ("b", "MLIR_AIE", 0), ("c", "gemm", 1)]
        {
            let mut binary = mlir_aie(3, design);
            binary.kernels[0].name = kernel.into();
            binary.write(host.path(&format!("model/llama/{name}.xclbin")));
            kit::write(
                host.path(&format!("model/llama/{name}.insts.bin")),
                Stream::vadd(3, 3).long(),
            );
        }
    };
    on_npu(false, write_files, |_| {
        let wanted = request(&["llama/a", "llama/b", "llama/c"]).kernel("MLIR_AIE").kernel("gemm");
        let npus = wanted.one_device(true).load_native().unwrap();
        assert_eq!(sums(&launcher(&npus, "b").unwrap(), "bo0"), [11, 22, 33]);
        assert_eq!(sums(&npus[0].launcher("gemm").unwrap(), "bo0"), [11, 22, 33]);
        says(request(&["a", "c"]).kernel("MLIR_AIE").load_native(), &["MLIR_AIE"]);
    });
}

#[test]
fn the_design_that_has_been_idle_longest_makes_room() {
    with_model(|host| {
        let npus = request(&ALL).load_native().unwrap();
        assert_eq!(contexts(host, "created"), 6);
        let launchers = ALL.map(|name| launcher(&npus, name).unwrap());
        let a = launchers[7].buffer("bo0", &[1; 8]).unwrap();
        // Returns how many contexts a run of this design has had to open.
        let opened_for = |size: usize| {
            let mut out = launchers[7].zeroed::<i32>("bo0", 8).unwrap();
            let before = contexts(host, "created");
            launchers[size - 1].run((&a, &a, &mut out)).unwrap();
            assert_eq!(out.to_vec().unwrap().iter().sum::<i32>(), 2 * size as i32);
            assert_eq!(open_contexts(host), 6);
            contexts(host, "created") - before
        };
        // The designs 3 to 8 are open, and 3 is used again before 1 comes back in place of 4.
        assert_eq!([3, 1, 3, 5, 4, 1, 6].map(opened_for), [0, 1, 0, 0, 1, 0, 1]);
        assert_eq!(contexts(host, "refused"), 0);
    });
}

#[test]
fn a_design_that_is_running_stays_open() {
    with_model(|host| {
        let npus = request(&ALL).load_native().unwrap();
        let launchers = ALL.map(|name| launcher(&npus, name).unwrap());
        let a = launchers[7].buffer("bo0", &[1; 8]).unwrap();
        let mut outs = ALL.map(|_| launchers[7].zeroed::<i32>("bo0", 8).unwrap());
        host.steer(NPU, "hold", "");
        let start = |(launcher, out): (&Launcher, _)| launcher.start((&a, &a, out)).unwrap();
        let runs: Vec<_> = launchers.iter().zip(&mut outs).map(start).collect();
        says(runs[7].wait(MOMENT), &["has not ended"]);
        assert_eq!((host.journal("execute").len(), open_contexts(host)), (6, 6));
        fs::remove_file(host.path(&format!("virtual/{NPU}/hold"))).unwrap();
        for (size, (run, out)) in (1..).zip(runs.iter().zip(&outs)) {
            run.wait(LONG).unwrap();
            assert_eq!(out.to_vec().unwrap().iter().sum::<i32>(), 2 * size);
        }
    });
}

#[test]
fn a_process_never_waits_for_its_own_contexts() {
    with_model(|host| {
        let patient = |design| request(&[design]).wait(Duration::MAX).load_native();
        // Separate loads make room for each other too, also where only the columns are short.
        let loads = ["add3", "add1", "add2", "add4", "add5", "add6", "add7", "wide"].map(patient);
        assert_eq!(open_contexts(host), 1);
        let [first, ..] = loads.map(Result::unwrap);
        assert_eq!(sums(&launcher(&first, "add3").unwrap(), "bo0"), [11, 22, 33]);

        // A design whose handles the program has taken cannot be closed.
        first[0].xrt_handles().unwrap();
        let refusal = patient("wide").unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Busy);
        says(Err::<(), _>(refusal), &["this process itself holds 1 context"]);
    });
}

#[test]
fn a_run_whose_context_another_program_has_taken_is_busy() {
    with_model(|host| {
        let npus = request(&["wide", "add3"]).load_native().unwrap();
        let wide = launcher(&npus, "wide").unwrap();
        let [a, mut out] = [(); 2].map(|()| wide.buffer("bo0", &[1; 8]).unwrap());
        launcher(&npus, "add3").unwrap();
        let others = contexts_of_others(host, 1);
        let refusal = wide.run((&a, &a, &mut out)).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Busy);
        says(
            Err::<(), _>(refusal),
            &["model/wide/final.xclbin cannot be opened", "no free columns"],
        );
        drop(others);
        wide.run((&a, &a, &mut out)).unwrap();
        assert_eq!(out.to_vec().unwrap(), [2; 8]);
    });
}
