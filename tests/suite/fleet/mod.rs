//! Slurm and Kubernetes.

mod labels;
mod resources;
mod slurm;
