//! `xclmatch fleet`

use std::num::NonZeroUsize;

use xclmatch::plan::Demand;
use xclmatch::{Error, ErrorKind, Inventory, text};

use super::Status;
use super::args::{Binaries, Devices};
use super::context::Context;
use super::json::report::Report;
use super::render::screen::{self, Tone};
use crate::fleet::constraint::Constraint;
use crate::fleet::{self, Node, kubernetes, slurm};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Print this host's node features, or slurm.conf lines for the hosts in --cards
    Labels {
        /// The scheduler's format
        #[arg(long, value_enum, default_value = "slurm")]
        format: LabelFormat,
        #[command(flatten)]
        devices: Devices,
    },
    /// Print Slurm's gres.conf for this host or the hosts in --cards, with a type for each shell
    Gres {
        #[command(flatten)]
        devices: Devices,
    },
    /// Print the constraint that selects the nodes on which any of the binaries fits a card
    Constraint {
        /// The scheduler's format
        #[arg(long, value_enum, default_value = "slurm")]
        format: ConstraintFormat,
        /// How many cards the job asks for
        #[arg(long, value_name = "N", default_value = "1")]
        count: NonZeroUsize,
        #[command(flatten)]
        binaries: Binaries,
        #[command(flatten)]
        devices: Devices,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum LabelFormat {
    /// Slurm node features
    Slurm,
    /// A local feature file of Node Feature Discovery
    Nfd,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum ConstraintFormat {
    /// An expression for sbatch --constraint
    Slurm,
    /// The value for sbatch --gres
    Gres,
    /// The node affinity of a pod spec, in YAML
    Kubernetes,
    /// The resources of a container that gets the card from AMD's device plugin, in YAML
    KubernetesResources,
}

pub(super) fn run(command: &Command, context: &mut Context) -> Result<Status, Error> {
    match command {
        Command::Labels { format, devices } => labels(*format, devices, context)?,
        Command::Gres { devices } => gres(devices, context)?,
        Command::Constraint { format, count, binaries, devices } => {
            constraint(*format, count.get(), binaries, devices, context)?
        }
    }
    Ok(Status::YES)
}

fn labels(format: LabelFormat, devices: &Devices, context: &mut Context) -> Result<(), Error> {
    let inventory = devices.inventory(context.config)?;
    let catalog = context.config.catalog();
    for warning in fleet::doubts(&inventory.devices, catalog).iter() {
        screen::warning(warning);
    }
    if format == LabelFormat::Nfd {
        for card in &inventory.devices {
            context.warn(&kubernetes::unoffered(
                &card.name,
                card.family,
                card.card().rom_timestamp,
            ));
        }
    }
    let mut nodes = fleet::nodes(&inventory.devices, catalog);
    if nodes.is_empty() && devices.is_this_host() {
        nodes.push(Node {
            host: Inventory::host_name(context.config),
            features: Default::default(),
        });
    }
    if context.json {
        context.screen.json(&Report { nodes: Some(&nodes), ..Report::default() });
        return Ok(());
    }
    let output = match (format, nodes.as_slice()) {
        (LabelFormat::Slurm, [node]) if devices.cards.is_empty() => slurm::features(node),
        (LabelFormat::Slurm, nodes) => slurm::node_lines(nodes)?,
        (LabelFormat::Nfd, [node]) => kubernetes::feature_file(node).map_err(Error::usage)?,
        (LabelFormat::Nfd, _) => {
            return Err(Error::usage("a feature file describes one host; give one inventory"));
        }
    };
    print(&output, context);
    Ok(())
}

fn gres(devices: &Devices, context: &mut Context) -> Result<(), Error> {
    let inventory = devices.inventory(context.config)?;
    let catalog = context.config.catalog();
    for warning in fleet::doubts(&inventory.devices, catalog).iter() {
        screen::warning(warning);
    }
    let cards = slurm::gres(&inventory.devices, catalog)?;
    if cards.is_empty() {
        return Err(Error::no_fit("there is no Alveo or AWS card for Slurm to count"));
    }
    if context.json {
        context.screen.json(&Report { gres: Some(&cards), ..Report::default() });
    } else {
        print(&slurm::gres_conf(&cards), context);
    }
    Ok(())
}

fn print(output: &str, context: &mut Context) {
    for line in output.lines() {
        context.screen.line(Tone::Plain, line);
    }
}

/// Returns the affinity, and as a comment what the pod's container needs with it.
fn pod_spec(found: &Constraint, count: usize) -> String {
    let mut yaml = kubernetes::affinity(found.features.iter());
    match found.kubernetes_name() {
        Ok(name) => {
            yaml += "\n# The pod gets a card only if its container has these:";
            for line in kubernetes::limits(name, count).lines() {
                yaml += &format!("\n#   {line}");
            }
        }
        Err(problem) => screen::note(&format!(
            "the affinity alone gives the pod no card; {}",
            problem.message()
        )),
    }
    yaml
}

fn constraint(
    format: ConstraintFormat,
    count: usize,
    binaries: &Binaries,
    devices: &Devices,
    context: &mut Context,
) -> Result<(), Error> {
    if devices.is_this_host() && !devices.selectors.devices.is_empty() {
        return Err(Error::usage(
            "--device needs --cards here, since a constraint is made from the binaries alone",
        ));
    }
    let demand = Demand::for_kernels(&binaries.kernels)?.in_one_binary();
    let scan = context.scan_or_stop(binaries.search(), false)?;
    if !scan.missing_designs.is_empty() {
        return Err(Error::of_lines(
            ErrorKind::NoFit,
            scan.missing_designs.iter().map(Error::message),
        ));
    }
    let fleet =
        if devices.is_this_host() { None } else { Some(devices.inventory(context.config)?) };
    let fleet = fleet.as_ref().map(|fleet| fleet.devices.as_slice());
    let found = Constraint::new(&scan.binaries, &demand, fleet, context.config.catalog());
    for warning in found.left_out.iter() {
        screen::warning(warning);
    }
    found.check(&scan.binaries, &demand)?;
    if matches!(format, ConstraintFormat::Kubernetes | ConstraintFormat::KubernetesResources) {
        for binary in scan.binaries.iter().filter(|binary| demand.considers(binary)) {
            context.warn(&kubernetes::unoffered(
                &binary.platform,
                binary.family,
                binary.timestamp(),
            ));
        }
    }
    let Constraint { features, nodes, .. } = &found;
    let constraint = match format {
        ConstraintFormat::Slurm => text::join(features, "|"),
        ConstraintFormat::Gres => slurm::request(found.slurm_type()?, count),
        ConstraintFormat::Kubernetes => pod_spec(&found, count),
        ConstraintFormat::KubernetesResources => {
            kubernetes::limits(found.kubernetes_name()?, count)
        }
    };
    if context.json {
        context.screen.json(&Report {
            constraint: Some(&constraint),
            nodes: nodes.as_deref(),
            problems: Some(&scan.problems),
            ..Report::default()
        });
    } else {
        print(&constraint, context);
    }
    if format == ConstraintFormat::Slurm && features.len() > 1 && nodes.is_none() {
        screen::note(
            "Slurm refuses the job if any one of these features is on no node; --cards FOLDER leaves those out",
        );
    }
    Ok(())
}
