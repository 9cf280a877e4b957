//! The layers of a container image, as `docker save` writes it.
//!
//! A scan reads each layer as an archive of its own. The image's manifests give their order, and what
//! was found in them is then held against what a container would have.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::found::{Found, Item, Origin};
use crate::archive::image::{self, Target};
use crate::archive::{self, Contents, Member, Selection};
use crate::binary::file::has_binary_name;
use crate::error::Error;
use crate::{limits, text};

/// Docker's `manifest.json` is a list of these. It gives each layer's path.
#[derive(Deserialize)]
struct DockerManifest {
    #[serde(rename = "Layers")]
    layers: Vec<PathBuf>,
}

/// An OCI manifest is a blob, and gives each layer's digest.
#[derive(Deserialize)]
struct OciManifest {
    layers: Vec<OciLayer>,
}

#[derive(Deserialize)]
struct OciLayer {
    digest: String,
}

#[derive(Default)]
pub(super) struct Layers {
    /// For each image, the root folders of its layers, from the lowest up.
    images: Vec<Vec<PathBuf>>,
}

impl Layers {
    /// Takes note of a member that is a manifest or a mark of deletion. Returns true if it is used
    /// up.
    pub(super) fn note(&mut self, member: &mut Member) -> io::Result<bool> {
        let name = text::file_name(member.path);
        let folder = member.path.parent().unwrap_or(member.path);
        if image::is_mark_of_deletion(member.path) && member.size == 0 {
            return Ok(true);
        }
        let is_blob = archive::is_image_blob(member.path);
        if !(is_blob || name == "manifest.json") || !matches!(member.head, [b'{' | b'[', ..]) {
            return Ok(false);
        }
        let mut json = Vec::new();
        member.stream.take(limits::CONFIG.max).read_to_end(&mut json)?;
        if is_blob {
            if let Ok(manifest) = serde_json::from_slice::<OciManifest>(&json) {
                let names = manifest.layers.iter().map(|layer| layer.digest.replace("sha256:", ""));
                self.add_image(names.map(|name| folder.join(name)))?;
            }
        } else if let Ok(manifests) = serde_json::from_slice::<Vec<DockerManifest>>(&json) {
            for manifest in manifests {
                self.add_image(manifest.layers.iter().map(|layer| folder.join(layer)))?;
            }
        }
        Ok(true)
    }

    fn add_image(&mut self, layers: impl Iterator<Item = PathBuf>) -> io::Result<()> {
        self.images.push(layers.map(|layer| archive::root_of(&layer)).collect());
        Ok(limits::IMAGE_LAYERS.check(self.images.iter().map(Vec::len).sum::<usize>())?)
    }

    /// Leaves in `contents` what any container of these images would have.
    pub(super) fn unpack(&self, contents: &mut Contents<Found>, selection: &Selection) {
        let by_root: HashMap<&Path, _> =
            contents.archives.iter().map(|archive| (archive.1.root.as_path(), archive)).collect();
        let mut left = BTreeMap::<PathBuf, Vec<Target>>::new();
        for roots in HashSet::<&Vec<PathBuf>>::from_iter(&self.images) {
            let layers = Vec::from_iter(
                roots.iter().filter_map(|root| by_root.get(root.as_path()).copied()),
            );
            for (path, target) in image::unpack(&layers) {
                left.entry(path).or_default().push(target);
            }
        }
        let roots: HashSet<&Path> = self.images.iter().flatten().map(PathBuf::as_path).collect();
        let is_in_a_layer = |path: &Path| path.ancestors().any(|folder| roots.contains(folder));
        // What lies in an archive in a layer comes and goes with that archive.
        let is_gone = |path: &Path, number: Option<u64>| {
            let is_this_file = |target: &Target| match target {
                Target::File(own, _) => number.is_none_or(|number| number == *own),
                _ => false,
            };
            let is_left = left.get(path).is_some_and(|targets| targets.iter().any(is_this_file));
            is_in_a_layer(path)
                && !is_left
                && !archive::paths::archives_around(path).any(|one| left.contains_key(one))
        };
        contents.problems.retain(|problem| !is_gone(&problem.path, None));
        contents.dangling_links.retain(|(link, _)| !is_in_a_layer(link));
        contents.folder_links.retain(|(link, _)| !is_in_a_layer(link));
        let gone = contents.files.extract_if(.., |one| is_gone(one.item.path(), number_of(one)));
        let gone = gone.collect();
        follow_links(left, gone, contents, selection);
    }
}

fn number_of(member: &Found) -> Option<u64> {
    member.identity.map(|identity| identity.place)
}

/// Adds the links that lead from one layer into another, which no layer could follow by itself.
fn follow_links(
    left: BTreeMap<PathBuf, Vec<Target>>,
    gone: Vec<Found>,
    contents: &mut Contents<Found>,
    selection: &Selection,
) {
    let mut gone: HashMap<_, _> = gone.into_iter().map(|one| (number_of(&one), one)).collect();
    gone.retain(|_, one| one.item.is_build());
    let listed: HashSet<PathBuf> =
        contents.files.iter().map(|one| one.item.path().into()).collect();
    let mut builds = HashMap::new();
    for one in contents.files.iter().filter(|one| one.item.is_build()) {
        builds.insert(number_of(one), one.item.path().to_owned());
    }
    for (path, targets) in left {
        if listed.contains(&path) || !selection.holds(&path) || !selection.takes(&path) {
            continue;
        }
        for target in targets {
            let (number, file) = match target {
                Target::File(number, file) => (Some(number), file),
                Target::Folder(folder) => {
                    contents.folder_links.push((path.clone(), folder));
                    continue;
                }
                Target::Missing(text) => {
                    contents.dangling_links.push((path.clone(), text));
                    continue;
                }
            };
            // A hard link keeps a file whose first name is deleted.
            if !builds.contains_key(&number)
                && let Some(kept) = gone.remove(&number)
            {
                builds.insert(number, kept.item.path().to_owned());
                contents.files.push(kept);
            }
            if let Some(build) = builds.get(&number) {
                contents.files.push(Found::link(path.clone(), build.clone()));
            } else if has_binary_name(&path) && file != path && selection.takes(&file) {
                let cause = format!("a link to {}, which is no binary", text::path(&file));
                let problem = Error::input(&path, cause).with_fix("let it lead to the binary");
                let item = Item::damaged(problem, None);
                contents.files.push(Found { origin: Origin::Link, identity: None, item });
            }
        }
    }
}
