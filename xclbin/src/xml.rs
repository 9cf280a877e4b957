//! EMBEDDED_METADATA: the platform and the kernels. No entity beyond XML's own is expanded.

use std::borrow::Cow;

use compact_str::CompactString;

use crate::kernel::QUALIFIERS;
use crate::limits::{self, Exceeded};
use crate::tags::{Tag, Tags, unescaped};
use crate::{Argument, Error, Kernel, LONGEST_NAME, Port, Target, board, layout};

#[derive(Default)]
pub(crate) struct Xml {
    /// Vendor, board, name, major and minor version, joined as in the header.
    pub platform: String,
    pub part: Option<String>,
    pub target: Target,
    pub kernels: Vec<Kernel>,
    pub long_name: Option<Box<str>>,
}

/// The elements that lead to a kernel's children.
const PATH: [&str; 5] = ["project", "platform", "device", "core", "kernel"];

fn damaged(cause: impl ToString) -> Error {
    Error::part("EMBEDDED_METADATA", cause)
}

/// Where the parser is in the tree.
#[derive(Default)]
struct Position {
    /// How many elements are open, and how many of those follow `PATH`.
    open: usize,
    on_path: usize,
    has_root: bool,
    /// The children of all kernels so far, and of those before the current one.
    parts: u64,
    earlier_parts: u64,
}

impl Position {
    /// Steps onto an element, and gives its level if all above it follow `PATH`.
    fn enter(&mut self, name: &str) -> Result<Option<usize>, Exceeded> {
        let level = self.open;
        limits::XML_DEPTH.check(level + 1)?;
        self.open += 1;
        if level != self.on_path {
            return Ok(None);
        }
        if level < PATH.len() {
            if name == PATH[level] {
                self.has_root = true;
                self.on_path += 1;
            }
            self.earlier_parts = self.parts;
        } else if matches!(name, "arg" | "port" | "instance") {
            self.parts += 1;
            limits::KERNEL_PARTS.check(self.parts - self.earlier_parts)?;
            limits::ALL_PARTS.check(self.parts)?;
        }
        Ok(Some(level))
    }

    fn leave(&mut self) {
        self.open = self.open.saturating_sub(1);
        self.on_path = self.on_path.min(self.open);
    }
}

pub(crate) fn parse(bytes: &[u8]) -> Result<Xml, Error> {
    // A stray byte in a description harms nothing, and XRT accepts it.
    let text = layout::string(bytes);
    let mut tags = Tags::new(&text);
    let mut xml = Xml::default();
    let mut position = Position::default();
    while let Some(tag) = tags.next().map_err(damaged)? {
        let Tag::Start(name) = tag else {
            position.leave();
            continue;
        };
        match position.enter(name)? {
            Some(level) if level < PATH.len() => xml.take(level, name, &mut tags)?,
            Some(_) => xml.take_kernel_part(name, &mut tags)?,
            None => xml.note_format_string(name),
        }
    }
    if !position.has_root {
        return Err(damaged("it has no <project> element"));
    }
    for kernel in &mut xml.kernels {
        join_components(kernel);
        kernel.args.shrink_to_fit();
        kernel.ports.shrink_to_fit();
    }
    Ok(xml)
}

/// A vector argument is listed once for each of its components.
fn join_components(kernel: &mut Kernel) {
    kernel.args.sort_by_key(|arg| arg.index);
    kernel.args.dedup_by(|component, arg| {
        let same = component.index == arg.index;
        if same {
            arg.size = arg.size.saturating_add(component.size);
        }
        same
    });
}

impl Xml {
    fn name_platform(&mut self, words: &[Cow<str>]) -> Result<(), Error> {
        for word in words.iter().filter(|word| !word.is_empty()) {
            if !self.platform.is_empty() {
                self.platform.push('_');
            }
            self.platform.push_str(word);
        }
        Ok(limits::NAME.check(self.platform.len())?)
    }

    /// Takes what is of use from an element that is `level` steps along `PATH`.
    fn take(&mut self, level: usize, name: &str, element: &mut Tags) -> Result<(), Error> {
        match (level, name) {
            (1, "platform") => {
                self.name_platform(&names(element, ["vendor", "boardid", "name"])?)?
            }
            (2, "version") => self.name_platform(&names(element, ["major", "minor"])?)?,
            (2, "device") => self.part = board::die(&names(element, ["fpgaDevice"])?[0]),
            (3, "core") => match element.attributes(["target"])[0] {
                "hw_em" | "hw_emu" => self.target = Target::HwEmu,
                "csim" | "sw_emu" => self.target = Target::SwEmu,
                _ => {}
            },
            (4, "kernel") => {
                limits::KERNELS.check(self.kernels.len() + 1)?;
                let kernel = kernel(element)?;
                self.note_long_name(&kernel.name);
                self.kernels.push(kernel);
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes what is of use from a child of the last kernel.
    fn take_kernel_part(&mut self, name: &str, element: &mut Tags) -> Result<(), Error> {
        if name == "arg" {
            self.take_argument(element);
            return Ok(());
        }
        let Some(kernel) = self.kernels.last_mut() else { return Ok(()) };
        match name {
            "port" => kernel.ports.push(port(element)),
            "instance" => {
                let [name] = names(element, ["name"])?;
                kernel.compute_units.push(name.into());
            }
            "compileWorkGroupSize" => kernel.work_groups.required = dimensions(element),
            "maxWorkGroupSize" => kernel.work_groups.largest = dimensions(element),
            "extended-data" => {
                kernel.missing_pdi = number(element.attributes(["dpu_kernel_id"])[0]);
            }
            _ => {}
        }
        Ok(())
    }

    fn take_argument(&mut self, element: &mut Tags) {
        let [mut name, mut type_name, mut port, mut id, mut size, mut offset, mut code] = [""; 7];
        // Arguments are most of the XML, and a `match` is quicker than `Tags::attributes`.
        element.for_each_attribute(|key, value| match key {
            b"name" => name = value,
            b"type" => type_name = value,
            b"port" => port = value,
            b"id" => id = value,
            b"size" => size = value,
            b"offset" => offset = value,
            b"addressQualifier" => code = value,
            _ => {}
        });
        let name = unescaped(name);
        self.note_long_name(&name);
        let Some(kernel) = self.kernels.last_mut() else { return };
        let index = number(id);
        let argument = Argument {
            index: index.unwrap_or(0),
            name: CompactString::new(name),
            type_name: CompactString::new(unescaped(type_name)),
            qualifier: qualifier(code),
            size: number(size).unwrap_or(0),
            offset: number(offset).unwrap_or(0),
            port: CompactString::new(unescaped(port)),
        };
        // OpenCL kernels list the runtime's registers as arguments without an index.
        match index {
            Some(_) => kernel.args.push(argument),
            None => kernel.work_groups.registers.push(argument),
        }
    }

    /// A kernel's table of strings has an entry for each of its calls of `printf`.
    fn note_format_string(&mut self, name: &str) {
        if name == "format_string"
            && let Some(kernel) = self.kernels.last_mut()
        {
            kernel.prints = true;
        }
    }

    fn note_long_name(&mut self, name: &str) {
        if name.len() > LONGEST_NAME && self.long_name.is_none() {
            self.long_name = Some(format!("{name:.80}").into());
        }
    }
}

fn kernel(element: &mut Tags) -> Result<Kernel, Error> {
    let keys = ["name", "type", "hwControlProtocol", "mailbox", "countedAutoRestart"];
    let [name, kind, protocol, mailbox, restarts] = names(element, keys)?;
    if name.is_empty() {
        return Err(damaged("a kernel has no name"));
    }
    Ok(Kernel {
        name: name.into(),
        kind: if kind.is_empty() { "pl".into() } else { kind.into() },
        protocol: (!protocol.is_empty()).then(|| protocol.into()),
        args: Vec::with_capacity(16),
        has_mailbox: !matches!(&*mailbox, "" | "none" | "false"),
        counts_restarts: number(&restarts).is_some_and(|count| count > 0),
        ..Kernel::default()
    })
}

fn qualifier(code: &str) -> &'static str {
    let known = number(code).and_then(|code| QUALIFIERS.get(usize::try_from(code).ok()?));
    known.unwrap_or(&"unknown")
}

fn port(element: &mut Tags) -> Port {
    let [name, mode, kind, range, width] =
        element.attributes(["name", "mode", "portType", "range", "dataWidth"]);
    Port {
        name: unescaped(name).into(),
        mode: mode.into(),
        kind: kind.into(),
        range: number(range).unwrap_or(0),
        data_width: number(width).unwrap_or(0),
    }
}

fn dimensions(element: &mut Tags) -> [u64; 3] {
    element.attributes(["x", "y", "z"]).map(|size| number(size).unwrap_or(0))
}

/// Returns the values of attributes that hold names, which are compared and repeated in messages.
fn names<'a, const N: usize>(
    element: &mut Tags<'a>,
    keys: [&str; N],
) -> Result<[Cow<'a, str>; N], Error> {
    let values = element.attributes(keys).map(unescaped);
    for value in &values {
        limits::NAME.check(value.len())?;
    }
    Ok(values)
}

#[inline(always)]
fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}
