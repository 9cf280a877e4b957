//! A kernel in JSON.

use schemars::JsonSchema;
use serde::Serialize;

/// A kernel in a binary.
#[derive(Serialize, JsonSchema)]
pub(super) struct Kernel<'a> {
    /// The name that `clCreateKernel` takes.
    name: &'a str,
    /// `pl` for logic; `ps` or `dpu` for code on a processor or an NPU.
    kind: &'a str,
    /// Set on the dummy `vadd` that NPU binaries carry. It is never chosen.
    placeholder: bool,
    /// How the host starts it, such as `ap_ctrl_hs`.
    protocol: Option<&'a str>,
    /// The names of its compute units.
    compute_units: &'a [String],
    /// Its arguments, by index.
    args: Vec<Argument<'a>>,
    /// Its AXI ports.
    ports: Vec<Port<'a>>,
    /// Where each unit sits and what it is wired to. Empty without an IP layout.
    layout: Vec<UnitLayout<'a>>,
}

impl<'a> From<&'a crate::Kernel> for Kernel<'a> {
    fn from(own: &'a crate::Kernel) -> Self {
        Self {
            name: &own.name,
            kind: &own.kind,
            placeholder: own.placeholder,
            protocol: own.protocol.as_deref(),
            compute_units: &own.compute_units,
            args: own.args.iter().map(Into::into).collect(),
            ports: own.ports.iter().map(Into::into).collect(),
            layout: own.layout.iter().map(Into::into).collect(),
        }
    }
}

/// A kernel's argument.
#[derive(Serialize, JsonSchema)]
struct Argument<'a> {
    /// Its name.
    name: &'a str,
    /// Its C type. Vitis 2020.1 and later write `void*` for every HLS pointer.
    #[serde(rename = "type")]
    type_name: &'a str,
    /// The index that `clSetKernelArg` takes.
    index: u64,
    /// `scalar`, `global`, `constant`, `local`, `stream` or `unknown`.
    qualifier: &'static str,
    /// Its size in bytes.
    size: u64,
    /// Its offset among the unit's registers.
    offset: u64,
    /// The port that carries it.
    port: &'a str,
}

impl<'a> From<&'a crate::Argument> for Argument<'a> {
    fn from(own: &'a crate::Argument) -> Self {
        Self {
            name: &own.name,
            type_name: &own.type_name,
            index: own.index,
            qualifier: own.qualifier,
            size: own.size,
            offset: own.offset,
            port: &own.port,
        }
    }
}

/// A kernel's AXI port.
#[derive(Serialize, JsonSchema)]
struct Port<'a> {
    /// Its name.
    name: &'a str,
    /// `master`, `slave`, `read_only` or `write_only`.
    mode: &'a str,
    /// `addressable` or `stream`.
    kind: &'a str,
    /// Its address range in bytes.
    range: u64,
    /// Its width in bits.
    data_width: u64,
}

impl<'a> From<&'a crate::Port> for Port<'a> {
    fn from(own: &'a crate::Port) -> Self {
        Self {
            name: &own.name,
            mode: &own.mode,
            kind: &own.kind,
            range: own.range,
            data_width: own.data_width,
        }
    }
}

/// One compute unit's place in the design.
#[derive(Serialize, JsonSchema)]
struct UnitLayout<'a> {
    /// The unit's name.
    name: &'a str,
    /// Where its registers start. Free-running and processor kernels have none.
    base_address: Option<u64>,
    /// The memory that its arguments are wired to.
    connections: Vec<Connection<'a>>,
}

impl<'a> From<&'a crate::UnitLayout> for UnitLayout<'a> {
    fn from(own: &'a crate::UnitLayout) -> Self {
        Self {
            name: &own.name,
            base_address: own.base_address,
            connections: own.connections.iter().map(Into::into).collect(),
        }
    }
}

/// A wire from an argument to a memory bank.
#[derive(Serialize, JsonSchema)]
struct Connection<'a> {
    /// The argument's index.
    argument: u64,
    /// The bank's name.
    memory: &'a str,
}

impl<'a> From<&'a crate::Connection> for Connection<'a> {
    fn from(own: &'a crate::Connection) -> Self {
        Self { argument: own.argument, memory: &own.memory }
    }
}
