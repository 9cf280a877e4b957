//! The layers of a container image, as `docker save` writes it.
//!
//! A binary that a later layer replaces or deletes is not in the container, so it must not count.
//! The image's manifests give the order of the layers. A layer deletes `name` with an empty file
//! `.wh.name`, and all that a folder held with `.wh..wh..opq` in it.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::found::Found;
use crate::archive::{self, Member};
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
    /// The files and folders that are deleted, each as a path in the layer that deletes it.
    deleted: HashSet<PathBuf>,
}

impl Layers {
    /// Takes note of a member that is a manifest or a mark of deletion. Returns true if it is used
    /// up.
    pub(super) fn note(&mut self, member: &mut Member) -> io::Result<bool> {
        let name = text::file_name(member.path);
        let folder = member.path.parent().unwrap_or(member.path);
        if let Some(deleted) = name.strip_prefix(".wh.")
            && member.size == 0
        {
            let path = if deleted == ".wh..opq" { folder.into() } else { folder.join(deleted) };
            self.deleted.insert(path);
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

    /// Drops the files that are in none of the containers that the images would start.
    pub(super) fn drop_replaced(&self, found: &mut Vec<Found>) {
        if self.images.is_empty() {
            return;
        }
        let present: HashSet<PathBuf> = found.iter().map(|one| one.item.path().into()).collect();
        found.retain(|one| !self.is_replaced(one.item.path(), &present));
    }

    fn is_replaced(&self, path: &Path, present: &HashSet<PathBuf>) -> bool {
        let mut is_in_a_layer = false;
        for layers in &self.images {
            let Some(own) = layers.iter().rposition(|root| path.starts_with(root)) else {
                continue;
            };
            is_in_a_layer = true;
            let name = path.strip_prefix(&layers[own]).unwrap_or(path);
            let is_replaced_here = layers[own + 1..].iter().any(|root| {
                let later = root.join(name);
                present.contains(&later) || later.ancestors().any(|up| self.deleted.contains(up))
            });
            if !is_replaced_here {
                return false;
            }
        }
        is_in_a_layer
    }
}
