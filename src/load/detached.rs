//! Loading for the command. XRT runs in a child process, so that its crashes, its log lines and
//! its contexts all end with the load.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cause;
use super::program::program;
use super::reserve::{Reservation, Task};
use crate::matching::Choice;
use crate::opencl::{Runtime, icd, setup};
use crate::{Device, Error, Inventory, text};

/// Far longer than any download; an AFI takes some tens of seconds.
const LIMIT: Duration = Duration::from_secs(600);

pub(crate) struct Detached {
    /// For each choice, why the card does not hold its binary, or else XRT's index for it. The
    /// index is missing where XRT crashed after the download.
    pub results: Vec<Result<Option<usize>, String>>,
    /// What XRT printed.
    pub log: String,
}

/// Gives the value of `work` or, as lines for a person, how XRT ended without one; and XRT's log.
fn with_xrt<T: Serialize + DeserializeOwned>(
    work: impl FnOnce() -> Result<T, Error>,
) -> Result<(Result<T, String>, String), Error> {
    let spawned = icd::isolate(&setup::check()?, || work().map_err(|error| error.to_string()));
    let (child, _vendors) = spawned
        .map_err(|error| Error::Setup(format!("cannot start a process for XRT: {error}")))?;
    let ended = child.finish(LIMIT);
    let log = ended.log.clone();
    let fix = "fix: see `dmesg`, and load the cards one at a time with --device";
    match ended.explained() {
        Ok(value) => Ok((Ok(value.map_err(Error::Setup)?), log)),
        Err(fate) => Ok((Err(text::lines([&format!("XRT {fate}"), fix])), log)),
    }
}

/// Programs the cards of `choices`.
pub(crate) fn load(
    task: &Task,
    reservation: &Reservation,
    choices: &[&Choice],
) -> Result<Detached, Error> {
    let (answer, log) = with_xrt(|| {
        let results = program(task, reservation, choices)?;
        Ok(results.into_iter().map(|result| result.map(|done| Some(done.index))).collect())
    })?;
    let results: Vec<_> = answer.unwrap_or_else(|fate| {
        // Only the cards can tell how far it came.
        let now = Inventory::host(task.config).devices;
        let result = |choice: &&Choice| {
            let card = now.iter().find(|card| card.id == reservation.devices[choice.device].id);
            let holds = card.is_some_and(|card| card.holds(task.binaries[choice.binary].uuid));
            if holds { Ok(None) } else { Err(fate.clone()) }
        };
        choices.iter().map(result).collect()
    });
    let results = results
        .into_iter()
        .map(|result| result.map_err(|message| cause::with_log(message, &log)))
        .collect();
    Ok(Detached { results, log })
}

/// XRT's index for a card. It is asked, since its releases count in opposite directions.
pub(crate) fn index(card: &Device) -> Result<usize, Error> {
    let (answer, _) = with_xrt(|| {
        let found = Runtime::open()?.each(|opened| {
            (card.address == Some(opened.address))
                .then(|| cause::other_card(&opened, card).map_or(Ok(opened.index), Err))
        });
        Ok(found.into_iter().next().unwrap_or(Err(cause::UNLISTED.into())))
    })?;
    answer.and_then(|index| index).map_err(|cause| Error::Device(format!("{}: {cause}", card.id)))
}
