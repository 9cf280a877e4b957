//! Shows the caller each selected file of an archive, and of the archives inside it.
//!
//! Which names an archive's files end up with is known only at its end. So the first pass reads
//! each file under its own name, and keeps the results that still stand at the end. A second pass
//! is made only for files that links have given further names.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Mutex;

use super::formats::{self, Data, Entry};
use super::member::{Contents, Member, member_number};
use super::meter::Budget;
use super::names::Names;
use super::packing::is_magic;
use super::paths::{has_archive_name, is_image_blob};
use super::selection::Selection;
use super::span::Span;
use super::tree::Listed;
use crate::error::Error;
use crate::limits::{self, Exceeded};
use crate::text::terms::EXCLUDE;
use crate::{os, text};

/// On top of its fixed allowance, an archive may expand to this many times its size.
const EXPANSION: u64 = 100;

/// Calls `read_member` for each selected file, and returns what that gave for the files that
/// unpacking would leave. Returns `None` if the file is no archive.
///
/// An error from `read_member` is taken to be the archive's. A damaged archive gives nothing,
/// since its checksum covers it all.
pub(crate) fn read<T>(
    path: &Path,
    file: &File,
    selection: Selection,
    mut read_member: impl FnMut(Member) -> io::Result<Option<T>>,
) -> Result<Option<Contents<T>>, Error> {
    // A decompressor takes tens of megabytes, so only one archive is read at a time.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = os::locked(&TURN);

    let mut whole = Span::whole(file).map_err(|error| Error::io(path, &error))?;
    let budgets = Budgets {
        expansion: Budget::new(limits::EXPANSION.raised_by(whole.size.saturating_mul(EXPANSION))),
        members: Budget::new(limits::MEMBERS),
        names: Budget::new(limits::MEMBER_NAMES),
    };
    let mut reader = Reader { selection, read_member: &mut read_member, budgets: &budgets };
    let place = Place { path, level: 1, number: 0, is_behind_link: false };
    match reader.archive(place, Data::of_span(&mut whole)) {
        Ok(Outcome::Read(contents)) => Ok(Some(contents)),
        Ok(Outcome::NoArchive | Outcome::NeedsSecondPass) => Ok(None),
        Err(error) => Err(explain(path, error)),
    }
}

/// Says why the archive at `path` cannot be read.
fn explain(path: &Path, error: io::Error) -> Error {
    let error = match error.downcast::<Error>() {
        Ok(problem_of_inner_archive) => return problem_of_inner_archive,
        Err(error) => error,
    };
    if is_past_limit(&error) || error.kind() == io::ErrorKind::Unsupported {
        Error::input(path, error).with_fix("unpack it, and name the binaries")
    } else if error.raw_os_error().is_some() {
        Error::io(path, &error)
    } else if error.kind() == io::ErrorKind::UnexpectedEof {
        Error::input(path, "the archive is cut short")
            .with_fix("wait for the copy to finish, or copy it again")
    } else {
        Error::input(path, format!("the archive is damaged or cut short: {error:.200}"))
            .with_fix("copy it again from its source")
    }
}

fn is_past_limit(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|cause| cause.is::<Exceeded>() || cause.is::<Error>())
}

/// The limits that an archive shares with the archives inside it.
struct Budgets {
    expansion: Budget,
    members: Budget,
    names: Budget,
}

struct Reader<'a, T> {
    selection: Selection<'a>,
    read_member: &'a mut dyn FnMut(Member) -> io::Result<Option<T>>,
    budgets: &'a Budgets,
}

/// Where a file or an archive lies.
#[derive(Clone, Copy)]
struct Place<'a> {
    path: &'a Path,
    /// The outermost archive is at level 1, and its members at level 2.
    level: u64,
    /// The numbers of its entry and of the archives around it, with 20 bits for each.
    number: u64,
    is_behind_link: bool,
}

impl Place<'_> {
    fn of_member<'a>(&self, file: &'a Listed) -> Place<'a> {
        Place {
            path: &file.path,
            level: self.level + 1,
            number: member_number(self.number, file.entry),
            is_behind_link: self.is_behind_link || file.is_behind_link,
        }
    }
}

enum Outcome<T> {
    Read(Contents<T>),
    NoArchive,
    /// It came as a stream, and has links. The archive around it must offer it again.
    NeedsSecondPass,
}

/// What the first pass over an archive has learnt.
struct FirstPass<T> {
    tree: Names,
    /// What each file gave under its own name, if it gave anything.
    results: HashMap<Listed, Contents<T>>,
    /// The entries that gave nothing under their own names.
    of_no_interest: HashSet<u64>,
    /// Why each of these entries cannot be read.
    unreadable: HashMap<u64, &'static str>,
}

impl<T> Reader<'_, T> {
    fn archive(&mut self, place: Place, data: Data) -> io::Result<Outcome<T>> {
        limits::NESTING.check(place.level)?;
        let stored = data.stored;
        let expansion_at_start = self.budgets.expansion.left();
        let Some(mut pass) = self.first_pass(place, data)? else { return Ok(Outcome::NoArchive) };

        let Contents { files, dangling_links, folder_links, kept_links, folders, .. } =
            pass.tree.list(&self.selection);
        let mut contents =
            Contents { dangling_links, folder_links, kept_links, folders, ..Contents::new() };
        contents.archives.push((place.number, pass.tree));
        let mut unreadable = Vec::new();
        let mut unread = BTreeMap::<u64, Vec<Listed>>::new();
        for file in files {
            if let Some(result) = pass.results.remove(&file) {
                contents.append(result);
            } else if let Some(&reason) = pass.unreadable.get(&file.entry) {
                if self.may_open(&file.path) {
                    unreadable.push((file.path, reason));
                }
            } else if !pass.of_no_interest.contains(&file.entry)
                || self.has_telling_name(&file.path)
            {
                unread.entry(file.entry).or_default().push(file);
            }
        }
        contents.problems.extend(explain_unreadable(place.path, &unreadable));

        if !unread.is_empty() {
            let Some(whole) = stored else { return Ok(Outcome::NeedsSecondPass) };
            self.budgets.expansion.set_left(expansion_at_start);
            contents.append(self.second_pass(place, whole, unread)?);
        }
        Ok(Outcome::Read(contents))
    }

    /// Returns `None` if `data` is no archive.
    fn first_pass(&mut self, place: Place, data: Data) -> io::Result<Option<FirstPass<T>>> {
        let mut pass = FirstPass {
            tree: Names::new(place.path),
            results: HashMap::new(),
            of_no_interest: HashSet::new(),
            unreadable: HashMap::new(),
        };
        let budgets = self.budgets;
        let mut number = 0;
        let is_archive = formats::list(data, &budgets.expansion, &mut |name, entry| {
            number += 1;
            budgets.members.spend(1)?;
            limits::NAME.check(name.len())?;
            budgets.names.spend(name.len() as u64)?;
            pass.tree.add(number, name, &entry);
            let file =
                Listed { path: pass.tree.path_of(name), entry: number, is_behind_link: false };
            match entry {
                Entry::HardLink(target) | Entry::SymbolicLink(target) => {
                    limits::NAME.check(target.len())?;
                    budgets.names.spend(target.len() as u64)?;
                }
                Entry::Unreadable(reason) => {
                    pass.unreadable.insert(number, reason);
                }
                Entry::File(data) if self.selection.takes(&file.path) => {
                    if let Outcome::Read(result) = self.file(place.of_member(&file), data)? {
                        // A file beside the wanted one may count for more under another name.
                        let is_final = self.selection.holds(&file.path);
                        if result.is_empty() && is_final && !self.has_telling_name(&file.path) {
                            pass.of_no_interest.insert(number);
                        } else {
                            pass.results.insert(file, result);
                        }
                    }
                }
                Entry::File(_) | Entry::Folder | Entry::Other => {}
            }
            Ok(())
        })?;
        Ok(is_archive.then_some(pass))
    }

    /// Reads each entry in `unread` under each of its paths there.
    fn second_pass(
        &mut self,
        place: Place,
        mut archive: Span,
        unread: BTreeMap<u64, Vec<Listed>>,
    ) -> io::Result<Contents<T>> {
        let mut contents = Contents::new();
        let expansion = &self.budgets.expansion;
        let mut number = 0;
        formats::list(Data::of_span(&mut archive), expansion, &mut |_, entry| {
            number += 1;
            let (Entry::File(data), Some(files)) = (entry, unread.get(&number)) else {
                return Ok(());
            };
            if let [file] = files.as_slice()
                && !may_be_archive(&file.path)
            {
                if let Outcome::Read(result) = self.file(place.of_member(file), data)? {
                    contents.append(result);
                }
                return Ok(());
            }
            let copy;
            let whole = match data.stored {
                Some(stored) => stored,
                None => {
                    copy = formats::hold_in_memory(data.stream)?;
                    Span::whole(&copy)?
                }
            };
            for file in files {
                let mut from_start = whole;
                let data = Data { mode: data.mode, ..Data::of_span(&mut from_start) };
                if let Outcome::Read(result) = self.file(place.of_member(file), data)? {
                    contents.append(result);
                }
            }
            Ok(())
        })?;
        Ok(contents)
    }

    /// Opens a file if it is an inner archive, and otherwise shows it to the caller.
    fn file(&mut self, place: Place, data: Data) -> io::Result<Outcome<T>> {
        let head = formats::read_head(data.stream)?;
        let stream = &mut head.as_slice().chain(data.stream);
        let stays_packed =
            self.selection.is_for_unpacking && !self.selection.leads_to_wanted(place.path);
        if may_be_archive(place.path) && is_magic(&head) && !stays_packed {
            return self.inner_archive(place, Data { stream, ..data });
        }
        let Place { path, number, is_behind_link, .. } = place;
        let Data { size, mode, stored, .. } = data;
        let member =
            Member { path, number, is_behind_link, size, mode, head: &head, stream, stored };
        let files = Vec::from_iter((self.read_member)(member)?);
        Ok(Outcome::Read(Contents { files, ..Contents::new() }))
    }

    /// An inner archive that cannot be read is a problem of its own, as it would be in a folder.
    fn inner_archive(&mut self, place: Place, data: Data) -> io::Result<Outcome<T>> {
        if !self.may_open(place.path) {
            return Ok(Outcome::Read(Contents::new()));
        }
        let problem = match self.archive(place, data) {
            Ok(Outcome::NoArchive) if is_image_blob(place.path) => {
                return Ok(Outcome::Read(Contents::new()));
            }
            Ok(Outcome::NoArchive) => {
                Error::input(place.path, "not the archive that its name promises")
                    .with_fix(format!("leave it out with {EXCLUDE}, if it holds no binary"))
            }
            Ok(outcome) => return Ok(outcome),
            // A limit ends all reading, and the message names the archive that passed it.
            Err(error) if is_past_limit(&error) => {
                return Err(io::Error::other(explain(place.path, error)));
            }
            Err(error) => explain(place.path, error),
        };
        Ok(Outcome::Read(Contents { problems: vec![problem], ..Contents::new() }))
    }

    /// Returns false for a file that only lies beside what is wanted.
    fn may_open(&self, path: &Path) -> bool {
        self.selection.holds(path) || self.selection.leads_to_wanted(path)
    }

    fn has_telling_name(&self, path: &Path) -> bool {
        may_be_archive(path) || (self.selection.has_telling_name)(path)
    }
}

fn may_be_archive(path: &Path) -> bool {
    has_archive_name(path) || is_image_blob(path)
}

/// Returns one problem for all the members of an archive that cannot be read.
fn explain_unreadable(archive: &Path, members: &[(impl AsRef<Path>, &str)]) -> Option<Error> {
    let (first, reason) = members.first()?;
    let name = text::path(first.as_ref().file_name()?.as_ref());
    let mut message = format!("its member {name} {reason}, and cannot be read");
    if members.len() > 1 {
        message += &format!("; nor can {} more", members.len() - 1);
    }
    let fix = format!("unpack it, or leave it out with {EXCLUDE} if it holds no binary");
    Some(Error::input(archive, message).with_fix(fix))
}
