//! The man pages. clap writes each command's synopsis and options, and the files in `manual/` have the rest.

use std::path::Path;
use std::{fs, io};

use clap_mangen::Man;

/// It has a part for each page, which starts with a comment that names the page.
const OF_EACH_PAGE: &str = include_str!("manual/commands.roff");
const OF_ALL_PAGES: &str = include_str!("manual/common.roff");
const CONFIG: &str = include_str!("manual/config.roff");

/// Writes a page for a command, for each command below it, and for the config.
pub(super) fn write(command: clap::Command, folder: &Path) -> io::Result<()> {
    let mut command = command.disable_help_subcommand(true).after_help(None::<&str>);
    command.build();
    write_commands(&command, folder)?;
    fs::write(folder.join("xclmatch-config.5"), CONFIG)
}

fn write_commands(command: &clap::Command, folder: &Path) -> io::Result<()> {
    let man = Man::new(command.clone());
    let name = man.get_filename();
    let mut page = Vec::new();
    man.render(&mut page)?;
    let mut parts = OF_EACH_PAGE.split(".\\\" page ");
    page.extend(
        parts.find_map(|part| part.strip_prefix(&name)).unwrap_or_default().trim_start().as_bytes(),
    );
    page.extend(OF_ALL_PAGES.as_bytes());
    fs::write(folder.join(name), page)?;
    command.get_subcommands().try_for_each(|below| write_commands(below, folder))
}
