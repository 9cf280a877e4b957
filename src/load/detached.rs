//! Loading for the command. XRT runs in a child process, so that its crashes, its log lines and
//! its contexts all end with the load.

use std::time::Duration;

use super::program::{locate, program};
use super::reserve::{Reservation, Task};
use crate::matching::Choice;
use crate::opencl::{Runtime, icd, setup};
use crate::{Error, Inventory, text};

/// Far longer than any download; an AFI takes some tens of seconds.
const LIMIT: Duration = Duration::from_secs(600);

pub(crate) struct Detached {
    /// For each choice, XRT's index of the card, or why the card does not hold its binary.
    pub results: Vec<Result<Option<usize>, String>>,
    /// What XRT printed.
    pub log: String,
}

/// Programs the cards among `choices` that do not hold their binary yet.
pub(crate) fn load(
    task: &Task,
    reservation: &Reservation,
    choices: &[&Choice],
) -> Result<Detached, Error> {
    let card = |choice: &Choice| &reservation.devices[choice.device];
    let holds = |card: &crate::Device, choice: &Choice| {
        card.loaded_uuids.contains(&task.binaries[choice.binary].uuid)
    };
    let work = || -> Result<Vec<Result<Option<usize>, String>>, String> {
        let runtime = Runtime::open().map_err(|error| error.to_string())?;
        let stale: Vec<&Choice> =
            choices.iter().copied().filter(|choice| !holds(card(choice), choice)).collect();
        let mut done = program(&runtime, task, reservation, &stale).into_iter();
        let result = |choice: &&Choice| {
            if !holds(card(choice), choice) {
                done.next().transpose()?;
            }
            locate(&runtime, card(choice)).map(|(index, _)| Some(index))
        };
        Ok(choices.iter().map(result).collect())
    };
    let spawned = icd::isolate(&setup::check()?, work);
    let (child, _vendors) = spawned
        .map_err(|error| Error::Setup(format!("cannot start a process for XRT: {error}")))?;
    let ended = child.finish(LIMIT);
    let log = ended.log.clone();
    let results = match ended.explained() {
        Ok(results) => results.map_err(Error::Setup)?,
        // Only the cards can tell how far it came.
        Err(fate) => {
            let now = Inventory::host(task.config).devices;
            let result = |choice: &&Choice| match now
                .iter()
                .any(|own| own.id == card(choice).id && holds(own, choice))
            {
                true => Ok(None),
                false => Err(text::lines([
                    format!("XRT {fate}"),
                    "fix: see `dmesg`, and load the cards one at a time with --device".into(),
                ])),
            };
            choices.iter().map(result).collect()
        }
    };
    Ok(Detached { results, log })
}
