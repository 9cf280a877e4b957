//! Tests that run on the stand-in, and again on the real drivers in QEMU, so that the two are held to
//! the same behaviour. `scripts/check-real-drivers` boots the guest and runs this program in it.

mod cases;
mod downloads;
mod only_real;

use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::{env, fs};

use kit::shells::{U55C, U200};
use kit::{Shell, VirtualHost, XRT_FLAGS, Xclbin};
use serde_json::Value;

use super::start;
use crate::support::{Ran, XCLMATCH, eventually, on_virtual_cards, run};

const CARDS: [(&str, Shell); 3] =
    [("0000:01:00.1", U55C), ("0000:02:00.1", U55C), ("0000:03:00.1", U200)];
const FIRST_U55C: usize = 0;
const SECOND_U55C: usize = 1;
const ONLY_U200: usize = 2;

/// Those cards, as this process sees them in `/sys` and `/dev`.
enum Rig<'a> {
    StandIn(&'a VirtualHost),
    /// The folder has the files that steer the model.
    Real(PathBuf),
}

fn real_rig() -> Option<Rig<'static>> {
    env::var_os("REAL_DRIVER_CARDS").map(|folder| Rig::Real(folder.into()))
}

/// Runs `body` on the real drivers if this is their guest, and otherwise on the stand-in.
fn on_either_driver(body: impl FnOnce(&Rig)) {
    if let Some(rig) = real_rig() {
        return body(&rig);
    }
    let set_up = || {
        let host = VirtualHost::default();
        for (address, shell) in &CARDS {
            // The model's user function shows no UUID of the ROM.
            host.card(address, shell).set("rom.u.0/uuid", "");
            host.host.management(address.trim_end_matches(".1"), "0x5098").set(SECURITY, "0");
        }
        kit::write(host.path("sys/module/xocl/version"), host.xrt.release());
        host
    };
    on_virtual_cards(set_up, |host| body(&Rig::StandIn(host)));
}

const SECURITY: &str = "icap.m.0/sec_level";

fn address(card: usize) -> &'static str {
    CARDS[card].0
}

fn attribute(card: usize, name: &str) -> PathBuf {
    Path::new("/sys/bus/pci/devices").join(address(card)).join(name)
}

/// Returns the UUID of the binary on a card, straight from its driver.
fn held_by(card: usize) -> Option<String> {
    let uuid = fs::read_to_string(attribute(card, "xclbinuuid")).unwrap().trim().to_owned();
    uuid.contains(|digit| !"0-".contains(digit)).then_some(uuid)
}

/// Returns a binary with `vadd` for a card. Each number gives another build.
fn build(card: usize, number: u64) -> Xclbin {
    Xclbin { built: 1_700_000_000 + number, ..Xclbin::new(&CARDS[card].1, &["vadd"]) }
}

/// Writes a binary under a name of its own, and returns that.
fn file(binary: &Xclbin) -> String {
    let name = format!("builds/{}.xclbin", binary.uuid_text());
    binary.write(&name);
    name
}

fn command(words: &str) -> Command {
    // The guest has an installed release on its PATH, which is much quicker under emulation.
    let mut command = Command::new(if real_rig().is_some() { "xclmatch" } else { XCLMATCH });
    command.args(words.split_whitespace());
    command
}

fn xclmatch(words: &str) -> Ran {
    run(&mut command(words))
}

fn devices() -> Value {
    xclmatch("devices --json").exits(0).json()["devices"].take()
}

/// Returns the command that loads a binary with no help from xclmatch.
fn use_card(card: usize, binary: &Xclbin) -> Command {
    let program = Path::new("./use-card");
    if !program.exists() {
        let flags = [XRT_FLAGS, &["-rdynamic"]].concat();
        kit::compile("tests/programs/use_card.cpp", program, &flags);
    }
    let mut command = Command::new(program);
    command.args([address(card), &file(binary)]);
    command
}

fn make_sure_that_it_holds(card: usize, binary: &Xclbin) {
    if held_by(card) != Some(binary.uuid_text()) {
        run(&mut use_card(card, binary)).exits(0);
    }
}

/// Starts a program that keeps a `kernel` or a `buffer` of a binary, until it is waited for.
fn keep_open(card: usize, binary: &Xclbin, what: &str) -> Child {
    let (child, line) = start(use_card(card, binary).arg(what));
    assert_eq!(line, "errno 0");
    child
}

/// A file that steers a card for as long as it is kept.
struct Steering(PathBuf);

impl Drop for Steering {
    fn drop(&mut self) {
        fs::remove_file(&self.0).unwrap();
    }
}

impl Rig<'_> {
    /// Makes each download fail at the card's programming port.
    fn break_port(&self, card: usize) -> Steering {
        Steering(match self {
            Self::Real(folder) => kit::write(folder.join(format!("{card}.fail")), ""),
            Self::StandIn(host) => {
                let control = host.path("virtual").join(address(card)).join("fail");
                kit::write(control, nix::libc::ETIMEDOUT.to_string())
            }
        })
    }

    /// Keeps the card's next download from ending.
    fn hold_download(&self, card: usize) -> Steering {
        Steering(match self {
            Self::Real(folder) => kit::write(folder.join(format!("{card}.hold")), ""),
            Self::StandIn(host) => {
                let hold = host.path(&format!("hold-{card}"));
                let script =
                    format!("exec <&- >&- 2>&-; while [ -e {hold:?} ]; do sleep 0.05; done");
                host.steer(address(card), "on-download", script);
                kit::write(hold, "")
            }
        })
    }

    /// Resets the cards together, and returns when they are all ready again.
    fn reset(&self, cards: &[usize]) {
        let mut resets = Vec::new();
        for &card in cards {
            match self {
                Self::StandIn(_) => fs::write(attribute(card, "device_bad_state"), "0").unwrap(),
                Self::Real(_) => {
                    let mut reset = Command::new("xrt-smi");
                    reset.args(["reset", "--force", "--device", address(card)]);
                    resets.push(reset.stdout(std::process::Stdio::null()).spawn().unwrap());
                }
            }
        }
        // Each of them has every card open, and so is killed by the reset of another.
        for mut reset in resets {
            reset.wait().unwrap();
        }
        eventually("the cards are ready", || {
            let devices = devices();
            cards.iter().all(|&card| {
                ["ready", "leased"].contains(&devices[card]["state"].as_str().unwrap())
            })
        });
    }
}
