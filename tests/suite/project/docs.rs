//! Every code block in the README and the docs is run, here or by the test that it names.
//!
//! - `console` blocks run on the mixed virtual cards, must succeed, and must print what they
//!   show. A line of `...` stands for any lines. `UPDATE=1` writes the output of the others again.
//! - The README's blocks run in the checkout instead, on a host without cards, as a new user's do.
//! - `rust`, `c`, `cpp`, `cmake` and `python` blocks are excerpts of files in `examples/`.
//! - `toml` blocks are configs, and the checks in `yaml` blocks are commands.
//! - `sh` blocks run here, but for those of the pages in `RUN_ELSEWHERE`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Desk, XCLMATCH, run};
use kit::needs;

/// The pages whose `sh` blocks need an installation or a cluster. The scripts that check the packages
/// run those of the first two, `scripts/check-bindings` the third's, and the Slurm test the last's.
const RUN_ELSEWHERE: [&str; 4] =
    ["README.md", "docs/install.md", "docs/host-programs.md", "docs/clusters.md"];

pub struct Block {
    pub kind: String,
    pub text: String,
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(kit::project().join(path)).unwrap()
}

pub fn blocks(page: &str) -> Vec<Block> {
    let block = |fenced: &str| {
        fenced.split_once('\n').map(|(kind, text)| Block { kind: kind.into(), text: text.into() })
    };
    read(page).split("```").skip(1).step_by(2).filter_map(block).collect()
}

fn files(folder: &str) -> Vec<PathBuf> {
    let listing = run(Command::new("find")
        .args([folder, "-type", "f", "-not", "-name", "*.pyc"])
        .current_dir(kit::project()));
    listing.out.lines().map(PathBuf::from).collect()
}

fn pages() -> Vec<String> {
    let docs = files("docs").into_iter().map(|path| path.display().to_string());
    docs.filter(|path| path.ends_with(".md"))
        .chain([
            "README.md".into(),
            "CHANGELOG.md".into(),
            "CONTRIBUTING.md".into(),
            "fixtures/README.md".into(),
        ])
        .collect()
}

pub fn with_command_on_path(command: &mut Command) -> &mut Command {
    let folder = Path::new(XCLMATCH).parent().unwrap();
    command.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()))
}

/// Runs a script in `host`, where `fixtures` are at hand, and gives all that it prints.
fn shell(host: &kit::VirtualHost, script: &str) -> (Option<i32>, String) {
    let _ = std::os::unix::fs::symlink(kit::project().join("fixtures"), host.path("fixtures"));
    let ran = run(with_command_on_path(&mut host.command("bash"))
        .args(["-c", &format!("set -o pipefail; exec 2>&1; {script}")]));
    (ran.code, ran.out.replace(&host.path("").display().to_string(), "/home/me/"))
}

/// Runs a command of the README in the checkout. The built command stands in for `cargo run`.
fn shell_in_checkout(script: &str) -> (Option<i32>, String) {
    let script = script.replace("cargo run -q --", XCLMATCH);
    let desk = Desk::new();
    let mut bash = desk.program("bash");
    let ran = run(bash.current_dir(kit::project()).args(["-c", &format!("exec 2>&1; {script}")]));
    (ran.code, ran.out)
}

#[test]
fn the_first_scan_of_the_readme_prints_the_result_below_it() {
    let blocks = blocks("README.md");
    let command = blocks[0].text.lines().last().unwrap().replacen("xclmatch", XCLMATCH, 1);
    let printed = shell_in_checkout(&format!("cd fixtures; {command}"));
    assert_eq!(printed, (Some(0), blocks[1].text.clone()));
}

/// Returns true if a command printed what the page shows, where `...` stands for any lines.
fn matches(shown: &[&str], printed: &[&str]) -> bool {
    match shown.split_first() {
        Some((&"...", rest)) => {
            (0..=printed.len()).any(|skipped| matches(rest, &printed[skipped..]))
        }
        Some((line, rest)) => printed.first() == Some(line) && matches(rest, &printed[1..]),
        None => printed.is_empty(),
    }
}

#[test]
fn console_blocks_print_what_they_show() {
    needs!(VirtualCards);
    for page in pages() {
        let host = kit::fixtures::mixed_host();
        for block in blocks(&page).iter().filter(|block| block.kind == "console") {
            let mut updated = String::new();
            for step in format!("\n{}", block.text).split("\n$ ").skip(1) {
                let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                let (code, printed) = if page == "README.md" {
                    shell_in_checkout(command)
                } else {
                    shell(&host, command)
                };
                assert_eq!(
                    code,
                    Some(0),
                    "{page}: `{command}` fails, and does not show that:\n{printed}"
                );
                let is_right = matches(
                    &shown.lines().collect::<Vec<_>>(),
                    &printed.lines().collect::<Vec<_>>(),
                );
                assert!(
                    is_right || std::env::var_os("UPDATE").is_some(),
                    "{page}: `{command}` prints:\n{printed}"
                );
                let kept: String = shown.lines().map(|line| format!("{line}\n")).collect();
                updated += &format!("$ {command}\n{}", if is_right { kept } else { printed });
            }
            if updated != block.text {
                fs::write(kit::project().join(&page), read(&page).replace(&block.text, &updated))
                    .unwrap();
            }
        }
    }
}

#[test]
fn every_other_block_is_run_too() {
    needs!(VirtualCards);
    let trimmed = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let examples: Vec<String> = files("examples").iter().map(|path| trimmed(&read(path))).collect();
    for page in pages() {
        for Block { kind, text } in blocks(&page) {
            match kind.as_str() {
                "console" | "text" => {}
                "sh" if RUN_ELSEWHERE.contains(&page.as_str()) => {}
                "sh" => {
                    let (code, printed) =
                        shell(&kit::fixtures::mixed_host(), &format!("set -e\n{text}"));
                    assert_eq!(code, Some(0), "{page}:\n{text}\n{printed}");
                }
                "toml" => {
                    let desk = Desk::new();
                    desk.write("c.toml", text);
                    desk.run("shells --config c.toml").exits(0);
                }
                "yaml" => {
                    let host = kit::VirtualHost::default();
                    for (name, binary) in &kit::fixtures::binaries()[..3] {
                        binary.write(host.path("build").join(name));
                    }
                    let save = "xclmatch devices --json --sysroot fixtures/hosts/mixed";
                    let (code, _) = shell(&host, &format!("mkdir cards; {save} > cards/a.json"));
                    assert_eq!(code, Some(0));
                    let steps: Vec<&str> = text
                        .lines()
                        .filter_map(|line| line.find("xclmatch check").map(|at| &line[at..]))
                        .collect();
                    assert!(!steps.is_empty());
                    for step in steps {
                        assert_eq!(shell(&host, step).0, Some(0), "{page}: {step}");
                    }
                }
                "make" => {
                    let host = kit::fixtures::mixed_host();
                    kit::compile("tests/programs/bare_load.c", &host.path("host"), &["-lOpenCL"]);
                    kit::write(host.path("Makefile"), text);
                    assert_eq!(shell(&host, "make run dist/vadd.xclbin").0, Some(0));
                    assert!(host.loaded().len() == 1 && host.path("dist/vadd.xclbin").exists());
                    // When nothing fits, no recipe may go on without a path.
                    let (code, printed) =
                        shell(&host, "rm -r bins/* dist; make -k run dist/vadd.xclbin");
                    assert!(code != Some(0) && !host.path("dist").exists(), "{printed}");
                }
                _ => assert!(
                    examples.iter().any(|example| example.contains(&trimmed(&text))),
                    "{page}: no example has:\n{text}"
                ),
            }
        }
    }
}

#[test]
fn links_lead_somewhere_and_every_rule_is_explained() {
    for page in pages() {
        let prose: String = read(&page).split("```").step_by(2).collect();
        for link in prose
            .split("](")
            .skip(1)
            .map(|rest| rest.split([')', '#']).next().unwrap())
            .filter(|link| !link.starts_with("http"))
        {
            assert!(kit::project().join(&page).with_file_name(link).exists(), "{page}: {link}");
        }
    }
    let schema: serde_json::Value = serde_json::from_str(&read("docs/schema.json")).unwrap();
    for rule in crate::support::column(&schema["$defs"]["Rule"]["oneOf"], "const") {
        assert!(read("docs/rules.md").contains(&format!("| `{rule}` |")), "{rule}");
    }
}
