//! Shell packages: what `partition.xsabin`, a `.dsabin` or `partition_metadata.json` says of a shell.

pub(crate) mod platform;

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde_json::Value;
use xclbin::{Format, PlatformName, Reader, ShellUuid};

use crate::archive::{self, Member, Selection};
use crate::binary::Binary;
use crate::binary::file::{self, FileSource};
use crate::error::Error;
use crate::text::terms::LIKE;
use crate::{limits, os, text};

pub(crate) const METADATA_FILE: &str = "partition_metadata.json";

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Package {
    /// Empty where the package has none.
    pub name: PlatformName,
    /// A shell partition lists the interface that it needs of its base, and then its own.
    pub interface_uuids: Vec<ShellUuid>,
    pub logic_uuid: Option<ShellUuid>,
    pub rom_timestamp: Option<u64>,
}

impl Package {
    pub(crate) fn of_binary(binary: &Binary) -> Result<Self, Error> {
        let shown = text::path(&binary.path);
        if binary.format != Format::ShellPackage {
            return Err(Error::input(
                &binary.path,
                "a user binary, not a list of cards or a shell package",
            )
            .with_fix(format!(
                "for a card with the shell that it was built for, give {LIKE} {}",
                text::shell_word(&shown)
            )));
        }
        let has_uuids = !binary.interface_uuids.is_empty() || binary.logic_uuid.is_some();
        let rom_timestamp = if has_uuids { None } else { binary.timestamp() };
        if !has_uuids && rom_timestamp.is_none() {
            return Err(Error::input(
                &binary.path,
                "the shell package has neither a UUID nor a ROM timestamp",
            )
            .with_fix(format!("give {LIKE} and a binary that was built for this shell")));
        }
        Ok(Self {
            name: binary.platform.clone(),
            interface_uuids: binary.interface_uuids.clone(),
            logic_uuid: binary.logic_uuid.clone(),
            rom_timestamp,
        })
    }

    /// `json` is the value of the key `partition_metadata`.
    pub(crate) fn of_json(json: &Value) -> Result<Self, String> {
        let interfaces = json["interfaces"].as_array().map_or(&[][..], Vec::as_slice);
        limits::INTERFACES.check(interfaces.len())?;
        let uuid = |value: &Value| {
            text::scalar(value).parse::<ShellUuid>().map_err(|error| error.to_string())
        };
        let package = Self {
            interface_uuids: interfaces
                .iter()
                .map(|entry| uuid(&entry["interface_uuid"]))
                .collect::<Result<_, _>>()?,
            logic_uuid: json.get("logic_uuid").map(uuid).transpose()?,
            ..Self::default()
        };
        if package == Self::default() {
            Err("the partition metadata names no interface".into())
        } else {
            Ok(package)
        }
    }

    /// Returns true if `other` says all that this does: it is the same shell, or one that goes on
    /// this base.
    fn is_covered_by(&self, other: &Self) -> bool {
        let has_its_interfaces = !self.interface_uuids.is_empty()
            && other.interface_uuids.starts_with(&self.interface_uuids);
        self == other
            || (has_its_interfaces
                && (self.name.is_empty()
                    || other.interface_uuids.len() > self.interface_uuids.len()))
    }
}

/// Returns the shells in a package, or in an archive of packages. `None` for any other file.
pub(crate) fn read(path: &Path) -> Result<Option<Vec<Package>>, Error> {
    let holder = if path.exists() { path } else { archive::archive_of(path).unwrap_or(path) };
    if !holder.is_file() {
        return Ok(None);
    }
    let unreadable = |error| Error::io(holder, &error);
    let file = os::open(holder).map_err(unreadable)?;
    let mut head = [0; archive::HEAD];
    let length = file.read_at(&mut head, 0).map_err(unreadable)?;
    let head = &head[..length];
    if xclbin::is_magic(head) {
        let size = file.metadata().map_err(unreadable)?.len();
        let source = FileSource { file: &file, start: 0, size, head };
        let binary = Binary::read(path, &source, &Reader::without_details())?;
        Ok(Some(vec![Package::of_binary(&binary)?]))
    } else if archive::is_magic(head) {
        in_archive(holder, &file, path).map(Some)
    } else if head.starts_with(b"\xed\xab\xee\xdb") {
        Err(Error::input(path, "an RPM package, which is not read")
            .with_fix("give the vendor's .deb, or unpack it with `rpm2cpio FILE | cpio -id` and name its partition.xsabin"))
    } else {
        Ok(None)
    }
}

fn in_archive(path: &Path, file: &File, wanted: &Path) -> Result<Vec<Package>, Error> {
    let selection = Selection {
        has_telling_name: |path| text::file_name(path) == METADATA_FILE,
        ..Selection::of(wanted)
    };
    let mut is_platform = false;
    let mut count = 0;
    let contents = archive::read(path, file, selection, |mut member| {
        is_platform |= platform::is_file_of_one(member.path);
        if !selection.holds(member.path) {
            return Ok(None);
        }
        let package = in_member(&mut member, path)?;
        count += u64::from(package.is_some());
        limits::TABLE_ENTRIES.check(count)?;
        Ok(package)
    })?;
    let mut packages: Vec<Package> = Vec::new();
    if let Some(contents) = contents {
        if let Some(problem) = contents.problems.into_iter().next() {
            return Err(problem);
        }
        packages = contents.files.into_iter().collect::<Result<_, _>>()?;
    }
    // Those with the most to say come first, and stay.
    packages
        .sort_by_key(|package| (Reverse(package.interface_uuids.len()), package.name.is_empty()));
    let mut distinct: Vec<Package> = Vec::new();
    for package in packages {
        if !distinct.iter().any(|other| package.is_covered_by(other)) {
            distinct.push(package);
        }
    }
    if !distinct.is_empty() {
        return Ok(distinct);
    }
    if is_platform {
        return Err(platform::refusal(wanted));
    }
    let fix = format!(
        "give the shell's deployment package as a .deb or a .tar.gz of them; for a binary \
               in it, use {LIKE}"
    );
    Err(Error::input(wanted, "the archive holds no .xsabin, .dsabin or partition_metadata.json")
        .with_fix(fix))
}

/// The outer error is the archive's. A package's own test binaries and firmware are passed over.
fn in_member(member: &mut Member, archive: &Path) -> io::Result<Option<Result<Package, Error>>> {
    if text::file_name(member.path) == METADATA_FILE {
        limits::INVENTORY.check(member.size)?;
        let mut bytes = Vec::new();
        member.stream.take(member.size).read_to_end(&mut bytes)?;
        let json = text::decode(&bytes).and_then(|text| text::json::object(&text));
        let package = json.and_then(|json| Package::of_json(&json["partition_metadata"]));
        return Ok(Some(package.map_err(|cause| Error::input(member.path, cause))));
    }
    if !xclbin::is_magic(member.head) {
        return Ok(None);
    }
    Ok(match file::read_member(member, archive)? {
        Ok(binary) => Package::of_binary(&binary).ok().map(Ok),
        Err(problem) => Some(Err(problem)),
    })
}
