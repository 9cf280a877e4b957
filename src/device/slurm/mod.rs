//! The cards that Slurm has granted to the job that this process is part of.
//!
//! Slurm sets no variable for a resource that it has no plug-in for, and before 23.02 it confines no job
//! to one either. So the job's id leads to the indexes of its cards, and `gres.conf` to their files.

mod card_files;
mod gres_conf;
mod scontrol;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use self::gres_conf::Resource;
use super::Device;
use super::state::State;
use crate::error::Error;
use crate::os;

/// The name of the cards among Slurm's generic resources.
pub const GRES_NAME: &str = "fpga";

/// What Slurm counts on this node, and which of that the job has.
#[derive(Default)]
struct Grant {
    counted: Vec<PathBuf>,
    granted: Vec<PathBuf>,
}

/// Gives the state `not-granted` to the cards that Slurm counts and has not given to this job. Where
/// the grant cannot be learnt, any card may be another job's, and so all of them get that state.
pub(super) fn mark_others(devices: &mut [Device], root: &Path) -> Result<(), Error> {
    // A job's cards never change, and each question is one more for the cluster's controller.
    static GRANT: OnceLock<Result<Grant, Error>> = OnceLock::new();
    if !devices.iter().any(Device::is_xocl) {
        return Ok(());
    }
    let grant = GRANT.get_or_init(|| grant(devices, root));
    for card in devices.iter_mut().filter(|device| device.is_xocl()) {
        let is_among =
            |files: &[PathBuf]| files.iter().any(|file| card_files::leads_to(file, card, root));
        let is_anothers = match grant {
            Ok(grant) => is_among(&grant.counted) && !is_among(&grant.granted),
            Err(_) => true,
        };
        let could_serve = card.state.is_temporary()
            || matches!(card.state, State::Ready | State::NoPermission | State::BadState);
        if is_anothers && could_serve && card.node.is_some() {
            card.state = State::NotGranted;
        }
    }
    grant.as_ref().map(drop).map_err(Error::clone)
}

fn grant(devices: &[Device], root: &Path) -> Result<Grant, Error> {
    let Some(job) = own_job(root) else { return Ok(Grant::default()) };
    let path = gres_conf::path();
    let lines = gres_conf::lines(&path)?;
    if lines.is_empty() {
        return Ok(Grant::default());
    }
    let node = env::var("SLURMD_NODENAME").unwrap_or_else(|_| scontrol::own_node());
    let resources = gres_conf::resources(&lines, &node)?;
    let counted = Vec::from_iter(resources.iter().flat_map(|resource| resource.files.clone()));
    if !counted.iter().any(|file| devices.iter().any(|card| card_files::leads_to(file, card, root)))
    {
        return Ok(Grant::default());
    }
    let numbered = in_slurms_order(resources, &node)?;
    let mut granted = Vec::new();
    for (kind, index) in scontrol::grants(&job, &node)? {
        let is_of_kind =
            |resource: &&Resource| kind.is_empty() || resource.kind.eq_ignore_ascii_case(&kind);
        let Some(resource) = numbered.get(index).filter(is_of_kind) else {
            let message = format!(
                "Slurm has granted card {index} of the type {kind}, which this file does not list there"
            );
            let fix = "make gres.conf agree with the node's `Gres=`, as `xclmatch fleet gres` prints them, and restart Slurm";
            return Err(Error::input(&path, message).with_fix(fix));
        };
        granted.extend(resource.files.iter().cloned());
    }
    Ok(Grant { counted, granted })
}

/// A session that `pam_slurm_adopt` has adopted may have no variable of Slurm's, but is in its job's cgroup.
fn own_job(root: &Path) -> Option<String> {
    if let Ok(job) = env::var("SLURM_JOB_ID") {
        return Some(job);
    }
    let groups = fs::read_to_string(os::under(root, "/proc/self/cgroup".as_ref())).ok()?;
    let mut folders =
        groups.lines().filter(|line| line.contains("slurm")).flat_map(|line| line.split('/'));
    folders.find_map(|folder| Some(folder.strip_prefix("job_")?.parse::<u32>().ok()?.to_string()))
}

/// Slurm goes through the types of the node's `Gres=`, and takes as many lines of each as that counts.
fn in_slurms_order(mut resources: Vec<Resource>, node: &str) -> Result<Vec<Resource>, Error> {
    if resources.iter().all(|resource| resource.kind == resources[0].kind) {
        return Ok(resources);
    }
    let mut kinds = scontrol::kinds_of_node(node)?;
    if kinds.is_empty() {
        kinds = resources.iter().map(|resource| (resource.kind.clone(), usize::MAX)).collect();
    }
    let mut numbered = Vec::new();
    for (kind, count) in kinds {
        let is_of_kind =
            |resource: &mut Resource| kind.is_empty() || resource.kind.eq_ignore_ascii_case(&kind);
        numbered.extend(resources.extract_if(.., is_of_kind).take(count));
    }
    Ok(numbered)
}
