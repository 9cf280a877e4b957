//! `xclmatch fleet`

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
    /// Print the constraint that selects the nodes on which any of the binaries fits a card
    Constraint {
        /// The scheduler's format
        #[arg(long, value_enum, default_value = "slurm")]
        format: ConstraintFormat,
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
    /// The node affinity of a pod spec, in YAML
    Kubernetes,
}

pub(super) fn run(command: &Command, context: &mut Context) -> Result<Status, Error> {
    match command {
        Command::Labels { format, devices } => labels(*format, devices, context)?,
        Command::Constraint { format, binaries, devices } => {
            constraint(*format, binaries, devices, context)?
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
    for line in output.lines() {
        context.screen.line(Tone::Plain, line);
    }
    Ok(())
}

fn constraint(
    format: ConstraintFormat,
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
    let Constraint { features, nodes, .. } = found;
    let constraint = match format {
        ConstraintFormat::Slurm => text::join(&features, "|"),
        ConstraintFormat::Kubernetes => kubernetes::affinity(features.iter()),
    };
    if context.json {
        context.screen.json(&Report {
            constraint: Some(&constraint),
            nodes: nodes.as_deref(),
            problems: Some(&scan.problems),
            ..Report::default()
        });
    } else {
        for line in constraint.lines() {
            context.screen.line(Tone::Plain, line);
        }
    }
    if format == ConstraintFormat::Slurm && features.len() > 1 && nodes.is_none() {
        screen::note(
            "Slurm refuses the job if any one of these features is on no node; --cards FOLDER leaves those out",
        );
    }
    Ok(())
}
