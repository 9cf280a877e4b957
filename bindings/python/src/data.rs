//! Descriptions, as read-only Python classes. The stubs document their attributes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::prelude::*;
use xclmatch::xclbin::Footprint;

/// The types that the classes wrap, under the names of those classes.
mod library {
    pub use xclmatch::companion::Companion;
    pub use xclmatch::device::Holder;
    pub use xclmatch::explain::{Cause, Explanation};
    pub use xclmatch::matching::{Match, Reason};
    pub use xclmatch::xclbin::{Argument, BufferUse, Kernel};
    pub use xclmatch::{Binary, Device, Error as Problem};
}

/// Wraps the library's type of the same name. The first attribute is shown by `repr`.
macro_rules! class {
    ($name:ident, $own:ident => $first:ident: $first_type:ty = $first_value:expr
        $(, $attribute:ident: $type:ty = $value:expr)* $(,)?) => {
        #[pyclass(frozen, eq, skip_from_py_object, module = "xclmatch")]
        #[derive(Clone, PartialEq)]
        pub struct $name(pub library::$name);

        #[pymethods]
        impl $name {
            #[getter]
            fn $first(&self) -> $first_type {
                let $own = &self.0;
                $first_value
            }

            $(#[getter]
            fn $attribute(&self) -> $type {
                let $own = &self.0;
                $value
            })*

            fn __repr__(&self) -> String {
                format!("<{} {:?}>", stringify!($name), self.$first())
            }
        }
    };
}

fn strings(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

class!(Argument, own =>
    name: String = own.name.to_string(),
    r#type: String = own.type_name.to_string(),
    index: u64 = own.index,
    qualifier: &'static str = own.qualifier,
    size: u64 = own.size,
);

class!(BufferUse, own =>
    index: usize = own.index,
    read: u64 = own.read,
    written: u64 = own.written,
);

fn buffers(footprint: &Footprint) -> Option<Vec<BufferUse>> {
    Some(footprint.buffers.as_ref()?.iter().copied().map(BufferUse).collect())
}

fn buffers_by_instance(kernel: &library::Kernel) -> BTreeMap<String, Vec<BufferUse>> {
    let instances = kernel.layout.iter();
    instances.filter_map(|one| Some((one.name.clone(), buffers(&one.footprint)?))).collect()
}

class!(Kernel, own =>
    name: String = own.name.clone(),
    signature: String = own.signature(),
    placeholder: bool = own.placeholder,
    compute_units: Vec<String> = own.compute_units.clone(),
    args: Vec<Argument> = own.args.iter().cloned().map(Argument).collect(),
    buffers: BTreeMap<String, Vec<BufferUse>> = buffers_by_instance(own),
);

class!(Companion, own =>
    path: PathBuf = own.path.clone(),
    kind: &'static str = own.kind.as_str(),
    fault: Option<String> = own.fault.clone(),
    buffers: Option<Vec<BufferUse>> = buffers(&own.footprint),
    buffers_unknown: Option<String> = own.footprint.buffers_unknown.clone(),
    takes_parameters: bool = own.footprint.takes_parameters,
);

class!(Binary, own =>
    path: PathBuf = own.path.clone(),
    uuid: String = own.uuid.to_string(),
    platform: String = own.platform.as_str().into(),
    family: &'static str = own.family.as_str(),
    target: &'static str = own.target.as_str(),
    part: Option<String> = own.part.clone(),
    interface_uuids: Vec<String> = strings(&own.interface_uuids),
    rom_timestamp: u64 = own.rom_timestamp,
    built: u64 = own.built,
    design: Option<String> = own.is_named_by_toolchain().then(|| own.design_mark()),
    generation: Option<&'static str> = own.aie.and_then(|aie| Some(aie.generation?.as_str())),
    columns: Option<u16> = own.aie.map(|aie| aie.columns),
    columns_used: Option<usize> = own.tiles().map(|tiles| tiles.columns()),
    cores_used: Option<usize> = own.tiles().map(|tiles| tiles.cores()),
    kernels: Vec<Kernel> = own.kernels.iter().cloned().map(Kernel).collect(),
    companions: Vec<Companion> = own.companions.iter().cloned().map(Companion).collect(),
);

class!(Device, own =>
    id: String = own.id.clone(),
    host: Option<String> = own.host.clone(),
    name: String = own.name.as_str().into(),
    family: &'static str = own.family.as_str(),
    board: Option<String> = own.board.clone(),
    app: Option<String> = own.edge().app.clone(),
    state: &'static str = own.state.as_str(),
    interface_uuids: Vec<String> = strings(&own.card().interface_uuids),
    rom_timestamp: Option<u64> = own.card().rom_timestamp,
    loaded_uuids: Vec<String> = strings(&own.loaded_uuids),
    banned: Option<String> = own.banned.clone(),
    lease: Option<Holder> = own.lease.clone().map(Holder),
);

class!(Holder, own =>
    pid: Option<u32> = own.pid,
    user: Option<String> = own.user.clone(),
    command: Option<String> = own.command.clone(),
    name: Option<String> = own.name.clone(),
    binary: Option<String> = own.binary.clone(),
    since: Option<u64> = own.since,
    waiting: usize = own.waiting,
);

class!(Reason, own =>
    message: String = own.message.clone(),
    rule: &'static str = own.rule.as_str(),
    verdict: &'static str = own.verdict.as_str(),
    fix: Option<String> = own.fix.clone(),
);

class!(Match, own =>
    verdict: &'static str = own.verdict.as_str(),
    reasons: Vec<Reason> = own.reasons.iter().cloned().map(Reason).collect(),
);

class!(Problem, own =>
    path: PathBuf = own.path().map(PathBuf::from).unwrap_or_default(),
    message: String = own.message().into(),
    fix: Option<String> = own.fix().map(String::from),
);

#[pyclass(frozen, get_all, module = "xclmatch")]
pub struct Scan {
    binaries: Vec<Binary>,
    problems: Vec<Problem>,
    warnings: Vec<Problem>,
}

impl From<xclmatch::scan::Scan> for Scan {
    fn from(scan: xclmatch::scan::Scan) -> Self {
        Self {
            binaries: scan.binaries.into_iter().map(Binary).collect(),
            problems: scan.problems.into_iter().map(Problem).collect(),
            warnings: scan.warnings.into_iter().map(Problem).collect(),
        }
    }
}

class!(Cause, own => cause: String = own.cause.clone(), fix: String = own.fix.clone());

class!(Explanation, own =>
    name: String = own.name.clone(),
    line: String = own.line.clone(),
    file: Option<String> = own.file.clone(),
    line_number: usize = own.line_number,
    source: String = own.source.clone(),
    causes: Vec<Cause> = own.causes.iter().cloned().map(Cause).collect(),
    settled: bool = own.settled,
    notes: Vec<String> = own.notes.clone(),
);
