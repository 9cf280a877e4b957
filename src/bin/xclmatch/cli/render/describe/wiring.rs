//! How the units of an FPGA binary are joined to its banks and to each other.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use xclbin::{Kernel, Memory};
use xclmatch::{Binary, text};

pub(super) struct Wiring<'a> {
    /// A unit comes after those that feed it, unless they form a loop.
    pub units: Vec<Unit<'a>>,
    /// The banks that are in use.
    pub banks: Vec<&'a Memory>,
    pub streams: Vec<Stream<'a>>,
}

pub(super) struct Unit<'a> {
    pub name: &'a str,
    pub kernel: &'a Kernel,
    /// Its pointer arguments, by their places among the banks.
    pub pointers: Vec<(Vec<&'a str>, Vec<usize>)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct End<'a> {
    pub unit: &'a str,
    pub argument: &'a str,
}

/// An end that is `None` lies outside the units, as in the platform or in an AI Engine.
pub(super) struct Stream<'a> {
    pub from: Option<End<'a>>,
    pub to: Option<End<'a>>,
}

pub(super) fn is_stream(memory: &Memory) -> bool {
    memory.kind.starts_with("STREAMING")
}

impl<'a> Wiring<'a> {
    pub(super) fn of(binary: &'a Binary) -> Self {
        let stream_names: HashSet<&str> =
            binary.memory.iter().filter(|one| is_stream(one)).map(|one| &*one.name).collect();
        let wires = binary
            .real_kernels()
            .flat_map(|kernel| &kernel.layout)
            .flat_map(|unit| &unit.connections);
        let wired: HashSet<&str> = wires.map(|wire| &*wire.memory).collect();
        let banks = Vec::from_iter(
            binary.memory.iter().filter(|bank| !is_stream(bank) && wired.contains(&*bank.name)),
        );
        let places: HashMap<&str, usize> = banks.iter().map(|bank| &*bank.name).zip(0..).collect();

        let mut units = Vec::new();
        let mut streams = BTreeMap::new();
        for kernel in binary.real_kernels() {
            for (number, name) in kernel.compute_units.iter().enumerate() {
                let mut unit = Unit { name, kernel, pointers: Vec::new() };
                for argument in &kernel.args {
                    let targets = kernel
                        .layout
                        .get(number)
                        .map(|own| own.banks(argument.index))
                        .unwrap_or_default();
                    for target in targets.iter().filter(|target| stream_names.contains(*target)) {
                        let stream =
                            streams.entry(*target).or_insert(Stream { from: None, to: None });
                        let writes = kernel.ports.iter().any(|port| {
                            port.name == argument.port
                                && matches!(&*port.mode, "write_only" | "master")
                        });
                        let end = if writes || stream.to.is_some() {
                            &mut stream.from
                        } else {
                            &mut stream.to
                        };
                        *end = Some(End { unit: name, argument: &argument.name });
                    }
                    let mut own = Vec::from_iter(
                        targets.iter().filter_map(|target| places.get(target).copied()),
                    );
                    own.sort_unstable();
                    match unit.pointers.iter_mut().find(|(_, others)| *others == own) {
                        Some((names, _)) => names.push(&argument.name),
                        None if own.is_empty() => {}
                        None => unit.pointers.push((vec![&argument.name], own)),
                    }
                }
                units.push(unit);
            }
        }
        let mut streams = Vec::from_iter(streams.into_values());
        let order = downstream_order(&units, &streams);
        units.sort_by_key(|unit| order[unit.name]);
        streams.sort_by_key(|stream| stream.from.or(stream.to).map(|end| order[end.unit]));
        Self { units, banks, streams }
    }

    /// Names some banks, with a range such as `HBM[0:3]` for those that follow each other.
    pub(super) fn bank_names(&self, places: &[usize]) -> String {
        ranges(&Vec::from_iter(places.iter().map(|&place| &*self.banks[place].name)))
    }
}

pub(super) fn ranges(names: &[&str]) -> String {
    fn numbered(name: &str) -> Option<(&str, u32)> {
        let (stem, number) = name.strip_suffix(']')?.split_once('[')?;
        Some((stem, number.parse::<u16>().ok()?.into()))
    }
    let runs = names.chunk_by(|a, b| {
        numbered(a).is_some_and(|(stem, number)| numbered(b) == Some((stem, number + 1)))
    });
    let spelled = runs.map(|run| match (numbered(run[0]), numbered(run[run.len() - 1])) {
        (Some((stem, first)), Some((_, last))) if first != last => {
            format!("{stem}[{first}:{last}]")
        }
        _ => run[0].to_owned(),
    });
    text::join(spelled, " ")
}

/// Numbers the units so that each chain of streams stays together, from its source on.
fn downstream_order<'a>(units: &[Unit<'a>], streams: &[Stream<'a>]) -> HashMap<&'a str, usize> {
    let mut readers: HashMap<&str, Vec<&str>> = HashMap::new();
    let mut feeds: HashMap<&str, usize> = HashMap::new();
    for (from, to) in streams.iter().filter_map(|stream| stream.from.zip(stream.to)) {
        readers.entry(from.unit).or_default().push(to.unit);
        *feeds.entry(to.unit).or_default() += 1;
    }
    let names = units.iter().map(|unit| unit.name);
    let sources = Vec::from_iter(names.clone().filter(|name| !feeds.contains_key(name)));
    let mut order = HashMap::new();
    for start in sources.into_iter().chain(names) {
        let mut ready = vec![start];
        while let Some(unit) = ready.pop() {
            if order.contains_key(unit) {
                continue;
            }
            order.insert(unit, order.len());
            for &reader in readers.get(unit).into_iter().flatten().rev() {
                feeds.entry(reader).and_modify(|count| *count -= 1);
                ready.extend((feeds[reader] == 0).then_some(reader));
            }
        }
    }
    order
}

impl fmt::Display for Stream<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = [self.from, self.to].map(|end| {
            end.map_or("(platform)".into(), |end| format!("{}.{}", end.unit, end.argument))
        });
        write!(f, "{from} -> {to}")
    }
}
