//! Programs cards in parallel, and confirms from each card what it then holds.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::thread;

use super::cause;
use super::image::Image;
use super::reserve::{Reservation, Task};
use crate::error::Problem;
use crate::matching::Choice;
use crate::opencl::{Opened, Programmed, Refusal, Runtime};
use crate::{Binary, Device, Error, Inventory, State, text};

/// A card that holds its binary.
pub(super) struct Done {
    pub programmed: Programmed,
    /// XRT's index for it.
    pub index: usize,
    /// The card as it was read afterwards.
    pub device: Device,
    /// The description of the bytes that were handed over.
    pub binary: Binary,
}

enum Setback {
    Explained(String),
    Refused(Refusal),
}

/// One result for each of `choices`. A card that fails leaves the others alone.
pub(super) fn program(
    task: &Task,
    reservation: &Reservation,
    choices: &[&Choice],
) -> Result<Vec<Result<Done, String>>, Error> {
    let card = |choice: &Choice| &reservation.devices[choice.device];
    // Cards that share a binary share one copy of it.
    let images: HashMap<usize, OnceLock<Result<Image, Problem>>> =
        choices.iter().map(|choice| (choice.binary, OnceLock::new())).collect();
    let image = |binary: usize| images[&binary].get_or_init(|| Image::read(&task.binaries[binary]));
    let attempts = thread::scope(|scope| {
        // The files are read while XRT starts.
        let _ = thread::Builder::new()
            .spawn_scoped(scope, || images.keys().for_each(|&binary| _ = image(binary)));
        Ok::<_, Error>(Runtime::open()?.each(|opened| {
            let choice =
                choices.iter().find(|choice| card(choice).address == Some(opened.address))?;
            let image = image(choice.binary)
                .as_ref()
                .map_err(|problem| Setback::Explained(problem.to_string()));
            Some((
                choice.device,
                image.and_then(|image| {
                    download(opened, task, card(choice), image, &task.binaries[choice.binary])
                }),
            ))
        }))
    })?;

    let mut attempts: HashMap<usize, _> = attempts.into_iter().collect();
    let afterwards = Inventory::host(task.config).devices;
    let result = |choice: &&Choice| {
        let now = afterwards.iter().find(|now| now.id == card(choice).id).ok_or(cause::VANISHED)?;
        let attempt = attempts
            .remove(&choice.device)
            .unwrap_or(Err(Setback::Explained(cause::UNLISTED.into())));
        confirm(attempt, task, &task.binaries[choice.binary], now)
    };
    Ok(choices.iter().map(result).collect())
}

fn download(
    opened: Opened,
    task: &Task,
    card: &Device,
    image: &Image,
    scanned: &Binary,
) -> Result<Done, Setback> {
    // The plan was made from a scan. What counts is the bytes that will be sent.
    let mut wanted = task.wish.kernels.iter().filter(|kernel| kernel.is_in(scanned));
    let obstacle = cause::other_card(&opened, card)
        .or_else(|| cause::obstacle(&image.binary, card, &task.config.catalog, task.wish.force))
        .or_else(|| {
            Some(text::lines([wanted.find_map(|kernel| kernel.difference(&image.binary))?]))
        });
    if let Some(obstacle) = obstacle {
        return Err(Setback::Explained(obstacle));
    }
    Ok(Done {
        index: opened.index,
        programmed: Programmed::new(opened, &image.bytes).map_err(Setback::Refused)?,
        device: card.clone(),
        binary: image.binary.clone(),
    })
}

/// Holds XRT's word against the card as it is `now`.
fn confirm(
    attempt: Result<Done, Setback>,
    task: &Task,
    binary: &Binary,
    now: &Device,
) -> Result<Done, String> {
    if attempt.is_ok() && now.state != State::NotReady && !now.holds(binary.uuid) {
        let held = if now.loaded_uuids.is_empty() {
            "nothing".into()
        } else {
            text::join(&now.loaded_uuids, ", ")
        };
        return Err(format!(
            "XRT reported success, but the card holds {held} and not {}\nfix: see `dmesg`, and load it again",
            binary.uuid
        ));
    }
    match (attempt, cause::obstacle(binary, now, &task.config.catalog, task.wish.force)) {
        (_, Some(message)) | (Err(Setback::Explained(message)), None) => Err(message),
        (Err(Setback::Refused(refusal)), None) => Err(cause::refusal(refusal)),
        (Ok(done), None) => Ok(Done { device: now.clone(), ..done }),
    }
}
