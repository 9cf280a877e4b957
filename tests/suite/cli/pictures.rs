//! A design at a glance: streams, resources, timing, an NPU's array, and the pictures of those.

use kit::fixtures::pipeline;
use kit::shells::U200;
use kit::{Kernel, NpuDesign, Xclbin, kind};
use serde_json::json;

use crate::support::{Desk, column, corpus};

fn with_pipeline() -> Desk {
    let desk = Desk::with_card(&U200);
    pipeline(195.4, 41_200).write(desk.path("a"));
    desk
}

/// Returns the texts of a picture, which must be well-formed XML with nothing but shapes and texts in it.
fn texts(svg: &str) -> Vec<String> {
    let document = roxmltree::Document::parse(svg).unwrap();
    let elements = Vec::from_iter(document.descendants().filter(|node| node.is_element()));
    for element in &elements {
        assert!(
            ["svg", "style", "rect", "path", "circle", "text"].contains(&element.tag_name().name())
        );
    }
    elements
        .iter()
        .filter(|node| node.has_tag_name("text"))
        .map(|node| node.text().unwrap().into())
        .collect()
}

#[test]
fn info_shows_streams_and_resources_and_no_row_that_says_nothing() {
    let desk = with_pipeline();
    let ran = desk.run("info a").exits(0).prints(&[
        "Streams read_1.s -> fir_1.x fir_1.y -> write_1.s",
        "Resources, as routed",
        "fir_1 41200 (3.5%) - - - 512 (7.5%)",
        "all units 45150 (3.8%)",
        "fir_1 at 0x1410000 in SLR1",
    ]);
    for noise in ["dc_0", "static UUID", "--link"] {
        assert!(!ran.out.contains(noise), "{}", ran.out);
    }
    desk.run("info a --command-line").prints(&["--link --platform"]);

    let unrouted = String::from_utf8(pipeline(300.0, 100).section(kind::SYSTEM))
        .unwrap()
        .replace("routed", "other");
    pipeline(300.0, 100).with(kind::SYSTEM, unrouted).write(desk.path("b"));
    desk.run("info b").prints(&["fir_1 (estimate) 199"]);
}

#[test]
fn diff_shows_how_the_resources_moved_also_from_a_baseline() {
    let desk = with_pipeline();
    pipeline(195.4, 40_000).write(desk.path("b"));
    desk.write("baseline.json", desk.run("info a --json").out);
    for old in ["a", "baseline.json"] {
        desk.run(&format!("diff {old} b"))
            .exits(0)
            .prints(&["resources of fir_1", "LUT 41200 -> 40000 (-1200)"]);
    }
}

#[test]
fn missed_timing_is_told_and_a_least_clock_makes_it_a_finding() {
    let desk = with_pipeline();
    let words = ["timing was missed: kernel_00 reached 195.4 of 300 MHz"];
    desk.run("scan a").exits(0).prints(&words);
    desk.run("check a").exits(0).complains(&words);
    desk.run("check a --min-mhz 195").exits(0);
    desk.run("check a --min-mhz 196")
        .exits(1)
        .prints(&["slow-clock", "195 MHz, which is below 196"]);
    assert_eq!(
        column(&desk.json("check a --min-mhz 250 --allow slow-clock")["findings"], "name"),
        ["slow-clock"]
    );

    pipeline(299.9, 1).write(desk.path("a"));
    assert!(!desk.run("scan a").out.contains("timing"));
}

#[test]
fn the_picture_in_the_readme_is_that_of_its_fixture() {
    let desk = Desk::new();
    let mut info = desk.command("info --format svg fixtures/pipeline/filter.xclbin");
    let svg = crate::support::run(info.current_dir(kit::project())).exits(0).out;
    let shown = texts(&svg);
    let place = |name: &str| shown.iter().position(|text| text == name).unwrap();
    assert!(place("read_1") < place("fir_1") && place("fir_1") < place("write_1"));
    assert_eq!(
        (svg.matches("<circle").count(), svg.matches(r#"<path class="stream""#).count()),
        (3, 2)
    );
    let path = kit::project().join("docs/filter.svg");
    if std::env::var_os("UPDATE").is_some() {
        kit::write(&path, &svg);
    }
    assert_eq!(std::fs::read_to_string(path).unwrap(), svg);
}

#[test]
fn markdown_has_the_tables_and_a_diagram_that_folds_many_units() {
    let desk = with_pipeline();
    desk.run("info a --format markdown").exits(0).prints(&[
        "```mermaid flowchart LR",
        r#"u0 ==>|"s to x"| u1"#,
        r#"b1[("DDR[1]")]"#,
        "| UNIT | LUT | REG | BRAM | URAM | DSP | |---|",
    ]);
    Xclbin::holding(&U200, [Kernel::new("vadd").units(40)]).write(desk.path("many"));
    desk.run("info many --format markdown").prints(&[r#"u0[["40 x vadd"]] b0[("DDR[0:3]")]"#]);
    assert_eq!(desk.run("info many --format svg").out.matches("<circle").count(), 40);
}

#[test]
fn names_from_a_file_stay_text() {
    let desk = Desk::new();
    let name = "<b>&\"]|`*x*";
    Xclbin::holding(&U200, [Kernel::new(name).args(&[format!("int* {name}")])])
        .write(desk.path("a\n#<i>"));
    assert!(texts(&desk.run("info . --format svg").exits(0).out).contains(&format!("{name}_1")));

    let markdown = desk.run("info . --format markdown").exits(0).out;
    let diagram = markdown.split("```mermaid").nth(1).unwrap().split("\n```").next().unwrap();
    assert!(!diagram.contains(['<', '&', '`', '*']), "{diagram}");
    let mut cells = 0;
    for event in pulldown_cmark::Parser::new_ext(&markdown, pulldown_cmark::Options::all()) {
        use pulldown_cmark::{Event, Tag};
        assert!(
            !matches!(
                event,
                Event::Html(_)
                    | Event::InlineHtml(_)
                    | Event::Start(Tag::Emphasis | Tag::Link { .. })
            ),
            "{event:?}"
        );
        cells += usize::from(event == Event::Code(name.into()));
    }
    assert_eq!(cells, 1, "{markdown}");
}

#[test]
fn an_npu_design_shows_the_tiles_that_it_uses() {
    let desk = Desk::new();
    let mut design = NpuDesign::new(8, 4);
    design.routes.push((2, kit::instructions::Channel::Read0));
    Xclbin::for_npu(&design, None).write(desk.path("b/two.xclbin"));
    Xclbin::for_npu(&NpuDesign { routes: Vec::new(), ..NpuDesign::without_code(8, &[0]) }, Some(4))
        .write(desk.path("b/empty.xclbin"));

    let ran = desk.run("info b").exits(0).prints(&[
        "2 of 8, with 1 core",
        "core # . . . . . . . memory . . . . . . . . shim o . o . .",
    ]);
    assert!(ran.out.starts_with("DESIGN"), "{}", ran.out);
    let scan = desk
        .run("scan b --shell strix")
        .prints(&["aie2p 2 of 8 1 - strix", "aie2p unknown of 8 unknown"]);
    for word in ["shell", "card", "bank"] {
        assert!(!(ran.out.clone() + &scan.out).to_lowercase().contains(word), "{word}");
    }
    let binaries = &desk.json("info b")["binaries"];
    assert_eq!(
        [&binaries[0]["columns_used"], &binaries[1]["columns_used"]],
        [&json!(null), &json!(2)]
    );
    assert!(scan.out.contains(binaries[1]["design"].as_str().unwrap()));
    assert_eq!(
        desk.run("info b/two.xclbin --format svg").out.matches(r#"class="Idle""#).count(),
        8 * 6 - 3 + 1
    );
}

#[test]
fn the_help_has_headings_for_npus_and_boards() {
    Desk::new()
        .run("run --help")
        .exits(0)
        .prints(&["For NPUs: --design", "For edge boards: --switch-app"]);
}

#[test]
fn real_binaries_have_their_resources_and_can_be_drawn() {
    let Some(corpus) = corpus() else { return };
    let (desk, folder) = (Desk::new(), corpus.display());
    desk.run(&format!("info {folder}/edge/kv260-smartcam.xclbin"))
        .prints(&["DPUCZDX8G_1 44983 (38.4%) 80410 (34.3%) 65 (45.1%) 44 566 (45.4%)"]);
    assert!(
        texts(&desk.run(&format!("info {folder} --format svg")).exits(0).out)
            .contains(&"DPUCZDX8G_1".into())
    );
}
