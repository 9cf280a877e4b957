//! `xclmatch shells`

use super::Status;
use super::context::Context;
use super::json::report::Report;
use super::render::screen::Tone;
use super::render::table::Table;
use crate::catalog::shell::{Provenance, Shell};

pub(super) fn run(context: &mut Context) -> Status {
    let mut shells: Vec<&Shell> = context.config.catalog.all();
    shells.sort_by_key(|shell| shell.name.normalised());
    if context.json {
        context.screen.json(&Report { shells: Some(&shells), ..Report::default() });
        return Status::YES;
    }
    let mut table = Table::new(&["SHELL", "INTERFACE OR OTHER IDENTIFIER", "FROM"]);
    for shell in shells {
        let identifier = match (&shell.interface_uuid, shell.rom_timestamp) {
            (Some(uuid), _) => uuid.to_string(),
            (_, Some(timestamp)) => format!("ROM timestamp {timestamp}"),
            _ if shell.is_identified() => format!("logic {:.16}…", shell.logic_uuids[0]),
            _ => "its name".into(),
        };
        table.row([shell.name.to_string(), identifier, shell.origin.to_string()]);
        let file = shell.source.iter().filter(|_| shell.origin == Provenance::Installed);
        file.for_each(|file| table.note(Tone::Plain, format!("in {file}")));
        shell
            .platform
            .iter()
            .for_each(|platform| table.note(Tone::Plain, format!("built as {platform}")));
        shell.needs_base.iter().for_each(|base| table.note(Tone::Plain, format!("goes on {base}")));
    }
    table.print(context.screen);
    Status::YES
}
