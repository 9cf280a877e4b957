//! The man pages: each is whole, and its examples work.

use std::fs;

use kit::needs;

use crate::project::docs::with_command_on_path;
use crate::support::{Desk, assert_says, run};

/// Returns the name and the text of each page.
fn pages() -> Vec<(String, String)> {
    let desk = Desk::new();
    fs::create_dir(desk.path("man")).unwrap();
    desk.run("generate man man").exits(0);
    let files = fs::read_dir(desk.path("man")).unwrap().map(Result::unwrap);
    files
        .map(|file| {
            (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap())
        })
        .collect()
}

fn examples(page: &str) -> Vec<String> {
    let blocks = page.split("\n.EX\n").skip(1).map(|rest| rest.split("\n.EE\n").next().unwrap());
    blocks.map(|block| block.replace("\\-", "-")).collect()
}

#[test]
fn each_commands_page_has_every_section_and_examples_that_work() {
    needs!(VirtualCards);
    let pages = pages();
    assert!(pages.len() > 15);
    for (name, page) in pages.iter().filter(|(name, _)| name.ends_with(".1")) {
        assert_says(page, &[".SH EXAMPLES", ".SH EXIT STATUS", ".SH ENVIRONMENT", ".SH FILES"]);
        let host = kit::fixtures::mixed_host();
        let command = name.trim_end_matches(".1").replace('-', " ");
        for example in examples(page) {
            assert!(example.contains(&command), "{name}: {example}");
            run(with_command_on_path(&mut host.command("bash")).args(["-ec", &example])).exits(0);
        }
    }
}

#[test]
fn the_configs_page_has_every_key_and_an_example_that_is_read() {
    let (_, page) = pages().into_iter().find(|(name, _)| name == "xclmatch-config.5").unwrap();
    let desk = Desk::new();
    desk.write("c.toml", &examples(&page)[0]);
    desk.run("jobs --config c.toml").exits(0);
    for table in ["", "[[ban]]", "[[shell]]", "[[board]]"] {
        desk.write("c.toml", format!("{table}\nzzz = 1"));
        let complaint = desk.run("jobs --config c.toml").exits(2).err;
        for key in complaint.split_once("the keys here are ").unwrap().1.trim().split(", ") {
            assert!(page.contains(key), "{key}");
        }
    }
}
