//! `check --format`, read back as CI systems read it.

use kit::Xclbin;
use kit::needs;
use kit::shells::{U50, U55C};

use crate::support::{Desk, run};

const AWKWARD: &str = "a,b:c%0A<&\"]]>\n::error::x\u{ffff}";

fn desk() -> Desk {
    let desk = Desk::with_card(&U50);
    Xclbin::new(&U50, &["vadd"]).write(desk.path("bins/good"));
    let foreign = Xclbin {
        platform: "x_%0A<b>\x01\n::stop-commands::y_1_0".into(),
        ..Xclbin::new(&U55C, &["k"])
    };
    let foreign = Xclbin { interfaces: vec!["a".repeat(32)], ..foreign }
        .with(kit::kind::XML, Xclbin::new(&U55C, &["k"]).section(kit::kind::XML));
    foreign.write(desk.path("bins").join(AWKWARD));
    desk.write("bins/empty.xclbin", "");
    desk.write("bins/d.zip", "");
    desk
}

#[test]
fn github_gets_one_annotation_a_line() {
    let desk = desk();
    let ran = desk.run("check ./bins --format github").exits(1);
    let heads: Vec<&str> =
        ran.out.lines().map(|line| line[2..].split_once("::").unwrap().0).collect();
    let file = "bins/a%2Cb%3Ac%250A<&\"]]>\\n%3A%3Aerror%3A%3Ax\u{ffff}";
    let expected = [
        format!("error file={file},title=xclmatch%3A fits-nothing"),
        "error file=bins/d.zip,title=xclmatch%3A damaged-file".into(),
        "error file=bins/empty.xclbin,title=xclmatch%3A damaged-file".into(),
    ];
    assert_eq!((heads, ran.err.as_str()), (expected.iter().map(String::as_str).collect(), ""));
    ran.prints(&["x_%250A<b>\\u{1}\\n::stop", "%0Afix: link it"]);
    desk.run("check bins/good --format github").exits(0).prints(&["passed"]);
    desk.run("check bins --format github --json").exits(2);
}

#[test]
fn junit_is_well_formed_and_counts_its_cases() {
    needs!(Programs("xmllint"));
    let desk = desk();
    let query = |words: &str, code: i32, path: &str| {
        desk.write(
            "report.xml",
            desk.run(&format!("check {words} --format junit")).exits(code).out,
        );
        run(desk.program("xmllint").args(["--xpath", path, "report.xml"]))
            .exits(0)
            .out
            .trim()
            .to_owned()
    };
    let counts = "concat(//@tests, count(//testcase), //@failures, count(//failure))";
    assert_eq!(query("bins", 1, counts), "4433");
    assert_eq!(query("bins/good", 0, counts), "1100");
    assert_eq!(query("bins --shell nothing", 2, counts), "1111");
    assert_eq!(query("bins/good --every-device --shell npu1", 1, counts), "2222");
    assert_eq!(
        query("bins", 1, "string(//testcase/@name)"),
        "bins/a,b:c%0A<&\"]]>\\n::error::x\u{fffd}"
    );
}
