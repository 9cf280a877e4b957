//! Who holds each device, and who waits.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use xclmatch::device::Holder;
use xclmatch::load::{self, WaitingJob};
use xclmatch::{Binary, Device, text};

use super::cards;
use super::screen::{Screen, Tone};
use super::table::{Cell, Table};

pub(crate) fn print(
    devices: &[Device],
    waiting: &[WaitingJob],
    binaries: &[Binary],
    screen: &mut Screen,
) {
    if devices.is_empty() {
        return screen.line(Tone::Plain, cards::NO_DEVICE);
    }
    holders(devices, binaries).print(screen);
    screen.end_line();
    if waiting.is_empty() {
        screen.line(Tone::Plain, "No job waits.");
    } else {
        queue(waiting, devices).print(screen);
    }
}

fn holders<'a>(devices: &'a [Device], binaries: &[Binary]) -> Table<'a> {
    let mut table =
        Table::new(&["DEVICE", "STATE", "USER", "PID", "NAME", "HELD", "LIMIT", "BINARY"]);
    for device in devices {
        let mut holders = match &device.lease {
            Some(holder) => vec![holder.clone()],
            None => load::users_of(device),
        };
        let is_used = !holders.is_empty() || device.state.is_busy();
        let state = match (&device.banned, is_used) {
            (Some(_), true) => "draining",
            (Some(_), false) => "drained",
            (None, _) => cards::condition(device),
        };
        if holders.is_empty() {
            holders.push(Holder::default());
        }
        for Holder { user, pid, command, name, binary, since, time_limit, .. } in holders {
            let tone = if state == "ready" { Tone::Good } else { Tone::Doubt };
            table.row([
                device.id.as_str().into(),
                Cell::new(tone, state),
                or_dash(user),
                or_dash(pid),
                or_dash(name.or(command)),
                or_dash(since.map(time_since)),
                limit(time_limit),
                or_dash(binary.or_else(|| cards::loaded(device, binaries, "".as_ref()))),
            ]);
        }
        if is_used && device.lease.is_none() {
            table.note(Tone::Plain, "a program uses it without a lease");
        }
        if let Some(ban) = &device.banned {
            table.note(Tone::Doubt, ban);
        }
    }
    table
}

fn queue<'a>(waiting: &'a [WaitingJob], devices: &[Device]) -> Table<'a> {
    let mut table =
        Table::new(&["WAITING", "USER", "PID", "NAME", "WAITED", "LIMIT", "WANTS", "BINARY"]);
    for (place, job) in waiting.iter().enumerate() {
        let wanted = devices.iter().filter(|device| job.devices.contains(&device.id));
        let cards = text::join(wanted.map(cards::short_id), ", ");
        let is_all = job.count >= job.devices.len();
        table.row([
            (place + 1).to_string().into(),
            job.user.as_str().into(),
            or_dash(job.pid),
            or_dash(job.name.as_ref().or(job.command.as_ref())),
            time_since(job.since).into(),
            limit(job.time_limit),
            if is_all { cards } else { format!("{} of {cards}", job.count) }.into(),
            or_dash(job.binary.as_ref()),
        ]);
    }
    table
}

fn or_dash<'a>(value: Option<impl ToString>) -> Cell<'a> {
    value.map_or("-".into(), |value| value.to_string()).into()
}

fn limit<'a>(seconds: Option<u32>) -> Cell<'a> {
    or_dash(seconds.map(|seconds| text::duration(Duration::from_secs(seconds.into()))))
}

fn time_since(unix_seconds: u64) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    text::duration(Duration::from_secs(now.saturating_sub(unix_seconds)))
}
