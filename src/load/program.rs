//! Programs cards in parallel, and confirms from each card what it then holds.

use std::sync::OnceLock;
use std::thread;

use super::cause;
use super::image::Image;
use super::reserve::{Reservation, Task};
use crate::error::Problem;
use crate::matching::Choice;
use crate::opencl::{ClDevice, Programmed, Refusal, Runtime};
use crate::{Binary, Device, Inventory, PlatformName, text};

/// A card that holds its binary.
pub(super) struct Done {
    pub programmed: Programmed,
    /// The card as it was read afterwards.
    pub device: Device,
    /// The description of the bytes that were handed over.
    pub binary: Binary,
}

enum Setback {
    Explained(String),
    Refused(Refusal),
}

/// The OpenCL device of a card, with XRT's index for it.
pub(super) fn locate(runtime: &Runtime, card: &Device) -> Result<(usize, ClDevice), String> {
    let (index, device) = card.address.and_then(|address| runtime.find(address)).ok_or(
        "XRT does not list this card; it sees only those that were ready when the process first used it\n\
         fix: run `xclmatch doctor`, or start the program again",
    )?;
    // With a sysroot, sysfs might describe another host's card at this address.
    let name = PlatformName::from(device.name().unwrap_or_default());
    if !card.name.is_empty() && !name.is_empty() && name != card.name {
        let cause = format!("XRT calls this card {name}, but it was matched as {}", card.name);
        return Err(text::lines([cause.as_str(), "fix: use a sysroot that shows this very host"]));
    }
    Ok((index, device))
}

/// One result for each of `choices`. A card that fails leaves the others alone.
pub(super) fn program(
    runtime: &Runtime,
    task: &Task,
    reservation: &Reservation,
    choices: &[&Choice],
) -> Vec<Result<Done, String>> {
    // Cards that share a binary share one copy of it, kept at the first of their places.
    let images: Vec<OnceLock<Result<Image, Problem>>> =
        choices.iter().map(|_| OnceLock::new()).collect();
    let attempt = |choice: &Choice| {
        let place =
            choices.iter().position(|other| other.binary == choice.binary).unwrap_or_default();
        let image = images[place].get_or_init(|| Image::read(&task.binaries[choice.binary]));
        let image = image.as_ref().map_err(|problem| Setback::Explained(problem.to_string()))?;
        download(
            runtime,
            task,
            &reservation.devices[choice.device],
            image,
            &task.binaries[choice.binary],
        )
    };
    let results: Vec<_> = thread::scope(|scope| {
        let spawn =
            |&choice| (choice, thread::Builder::new().spawn_scoped(scope, move || attempt(choice)));
        let threads: Vec<_> = choices.iter().map(spawn).collect();
        let join =
            |(choice, thread): (_, std::io::Result<thread::ScopedJoinHandle<_>>)| match thread {
                Ok(thread) => thread
                    .join()
                    .unwrap_or_else(|_| Err(Setback::Explained("an OpenCL call panicked".into()))),
                Err(_) => attempt(choice),
            };
        threads.into_iter().map(join).collect()
    });

    let afterwards = Inventory::host(task.config).devices;
    let confirm = |(choice, result): (&&Choice, Result<(Programmed, Binary), Setback>)| {
        let scanned = &task.binaries[choice.binary];
        let now = afterwards.iter().find(|card| card.id == reservation.devices[choice.device].id);
        let obstacle = now
            .and_then(|now| cause::obstacle(scanned, now, &task.config.catalog, task.wish.force));
        match (result, now, obstacle) {
            (_, None, _) => Err(cause::VANISHED.into()),
            (Ok((_, binary)), Some(now), _)
                if now.state != crate::State::NotReady
                    && !now.loaded_uuids.contains(&binary.uuid) =>
            {
                let held = if now.loaded_uuids.is_empty() {
                    "nothing".into()
                } else {
                    text::join(&now.loaded_uuids, ", ")
                };
                Err(format!(
                    "XRT reported success, but the card holds {held} and not {}\nfix: see `dmesg`, and load it again",
                    binary.uuid
                ))
            }
            (_, _, Some(obstacle)) => Err(obstacle),
            (Err(Setback::Explained(message)), ..) => Err(message),
            (Err(Setback::Refused(refusal)), ..) => Err(cause::refusal(refusal)),
            (Ok((programmed, binary)), Some(now), None) => {
                Ok(Done { programmed, device: now.clone(), binary })
            }
        }
    };
    choices.iter().zip(results).map(confirm).collect()
}

fn download(
    runtime: &Runtime,
    task: &Task,
    card: &Device,
    image: &Image,
    scanned: &Binary,
) -> Result<(Programmed, Binary), Setback> {
    // The plan was made from a scan. What counts is the bytes that will be sent.
    let mut wanted = task.wish.kernels.iter().filter(|kernel| kernel.is_in(scanned));
    let obstacle = cause::obstacle(&image.binary, card, &task.config.catalog, task.wish.force)
        .or_else(|| {
            wanted
                .find_map(|kernel| kernel.difference(&image.binary))
                .map(|difference| text::lines([difference]))
        });
    if let Some(obstacle) = obstacle {
        return Err(Setback::Explained(obstacle));
    }
    let (_, device) = locate(runtime, card).map_err(Setback::Explained)?;
    Ok((Programmed::new(device, &image.bytes).map_err(Setback::Refused)?, image.binary.clone()))
}
