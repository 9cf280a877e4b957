//! What `check` and `diff` print, read back as CI systems and reviewers read it.

use kit::Xclbin;
use kit::companions::mlir_aie;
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

/// Returns two releases of 40 designs. The new one has lost 3, has rebuilt 20, and has new code in 10.
fn large_releases() -> Desk {
    let desk = Desk::new();
    for design in 0..40 {
        let path = |side: &str| desk.path(format!("{side}/model{design}/mm.xclbin"));
        mlir_aie(4, design % 35).write(path("old"));
        let code = if design < 10 { 100 + design } else { design % 35 };
        let uuid = (design < 30).then_some(1 + design as u128);
        if design < 37 {
            Xclbin { uuid, ..mlir_aie(4, code) }.write(path("new"));
        }
    }
    desk
}

#[test]
fn the_verdict_comes_first_and_like_things_are_said_once() {
    let desk = large_releases();
    let ran = desk.run("diff old new").exits(1).prints(&[
        "40 files before, and 37 now, of which 7 unchanged",
        "20 files: only the UUID changed",
        "10 files: NPU code differs",
        "old/model37/mm.xclbin, old/model38/mm.xclbin, old/model39/mm.xclbin",
    ]);
    assert!(ran.out.starts_with("failed: 3 designs lost (lost-design)"), "{}", ran.out);
    assert!(ran.out.lines().count() <= 10, "{}", ran.out);
    assert_eq!(desk.run("diff old new --why").out.matches("UUID").count(), 30);

    let ran = desk.run("check old --shell strix").exits(1).prints(&["`--allow no-instructions`"]);
    assert_eq!(ran.out.matches("is its own").count(), 1);
    let check = "check old --shell strix --allow no-instructions";
    let ran = desk.run(check).exits(0).prints(&["35 builds in 40 files checked"]);
    assert!(ran.out.starts_with("passed, allowing 35 designs"), "{}", ran.out);
    assert_eq!(desk.run(&format!("{check} --why")).out.matches("is its own").count(), 35);
    assert_eq!(desk.run(&format!("{check} --format github")).out.matches("::warning").count(), 1);
    desk.run("scan old --shell strix").prints(&["35 builds in 40 files"]);
}

#[test]
fn diff_has_every_format() {
    needs!(Programs("xmllint"));
    let desk = large_releases();
    let github = desk.run("diff old new --format github").exits(1).out;
    assert_eq!(github.matches("::error file=old/model3").count(), 3, "{github}");
    assert_eq!(github.matches("::notice ").count(), 2, "{github}");
    for (sides, code, counts) in
        [("old new", 1, "40 3"), ("old old", 0, "40 0"), ("old no", 2, "1 1")]
    {
        desk.write("r.xml", desk.run(&format!("diff {sides} --format junit")).exits(code).out);
        let query = "concat(count(//testcase), ' ', count(//failure))";
        assert_eq!(
            run(desk.program("xmllint").args(["--xpath", query, "r.xml"])).out.trim(),
            counts
        );
    }
    desk.run("diff old new --format markdown").exits(1).prints(&[
        "**xclmatch diff** failed: 3 designs lost",
        "- **lost-design**: 3 files: design lost: `old/model37/mm.xclbin`,",
        "- 20 files: only the UUID changed",
    ]);
}

#[test]
fn markdown_keeps_the_text_of_a_file_as_text() {
    needs!(Programs("cmark-gfm"));
    let desk = desk();
    let kernel = "<img/src=x>[a](http://b) @all #1 *b* _c_ `d www.e.org ``f`` &amp; ~g~ \\";
    Xclbin::new(&U50, &[kernel]).write(desk.path("old/`*a*`"));
    Xclbin::new(&U50, &["k"]).write(desk.path("old/b"));
    Xclbin::new(&U50, &["k"]).write(desk.path("new/b"));
    for (words, shown) in
        [("check bins", "%0A&lt;b&gt;"), ("diff old new", "<code>old/`*a*`</code>")]
    {
        let markdown = desk.run(&format!("{words} --format markdown")).exits(1).out;
        desk.write("r.md", &markdown);
        let extensions = ["--unsafe", "-e", "autolink", "-e", "strikethrough", "-e", "table"];
        let html = run(desk.program("cmark-gfm").args(extensions).arg("r.md")).exits(0).out;
        let own_tags = ["p", "strong", "h4", "ul", "li", "code", "br"];
        for tag in html.split('<').skip(1).map(|rest| rest.split('>').next().unwrap()) {
            assert!(own_tags.contains(&tag.trim_start_matches('/')), "{tag} in {html}");
        }
        let outside_code: String =
            html.split("<code>").map(|part| part.rsplit("</code>").next().unwrap()).collect();
        assert!(html.contains(shown) && !outside_code.contains(['@', '#']), "{html}");
    }
}
