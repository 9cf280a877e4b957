//! The banks, clocks and resources of an FPGA binary.

use xclbin::{Amounts, UnitResources};
use xclmatch::{Binary, text};

use super::super::table::Table;
use super::page::Page;
use super::wiring::is_stream;

/// Says which clocks the linker has slowed down, if any.
pub(crate) fn missed_timing(binary: &Binary) -> Option<String> {
    let slowed = binary.system_clocks.iter().filter(|clock| clock.has_missed_timing());
    let clocks = slowed.map(|clock| {
        format!("{} reached {} of {} MHz", clock.name, clock.achieved_mhz, clock.requested_mhz)
    });
    Some(text::abridged_list(clocks, 4))
        .filter(|list| !list.is_empty())
        .map(|list| format!("timing was missed: {list}"))
}

fn resources_of<'a>(binary: &'a Binary, unit: &str) -> Option<&'a UnitResources> {
    binary.resources.as_ref()?.units.iter().find(|own| own.name == unit)
}

/// Returns the die of a unit. Where the binary does not record it, the linker's options may have chosen it.
pub(super) fn slr(binary: &Binary, unit: &str) -> Option<String> {
    let recorded =
        resources_of(binary, unit).map(|own| own.slrs.join(" ")).filter(|dies| !dies.is_empty());
    recorded.or_else(|| {
        let mut options = binary.build.as_ref()?.command_line.split([' ', '=']);
        let die = options.find_map(|word| {
            word.strip_prefix(unit)?.strip_prefix(':').filter(|die| die.starts_with("SLR"))
        });
        die.map(Into::into)
    })
}

/// Returns each amount, with its share of the device.
fn amounts(binary: &Binary, own: [Option<f64>; 5]) -> impl Iterator<Item = Option<String>> {
    let device = binary.resources.as_ref().map(|all| all.device.all()).unwrap_or_default();
    own.into_iter().zip(device).map(|(own, all)| match (own?, all) {
        (own, Some(all)) if own > 0.0 && all > 0.0 => {
            Some(format!("{own} ({:.1}%)", 100.0 * own / all))
        }
        (own, _) => Some(own.to_string()),
    })
}

/// Returns a unit's die and resources in one line.
pub(super) fn summary(binary: &Binary, unit: &str) -> Option<String> {
    let mut words = Vec::from_iter(slr(binary, unit));
    if let Some(own) = resources_of(binary, unit) {
        let named = Amounts::NAMES.iter().zip(amounts(binary, own.amounts.all()));
        words.extend(named.filter_map(|(name, amount)| {
            Some(format!("{name} {}", amount.filter(|it| it != "0")?))
        }));
        words.extend(own.is_estimate.then(|| "estimated".into()));
    }
    (!words.is_empty()).then(|| words.join(", "))
}

pub(super) fn resources(binary: &Binary, page: &mut Page) {
    let Some(resources) = &binary.resources else { return };
    let units = &resources.units;
    let has_routed_all = units.iter().all(|unit| !unit.is_estimate);
    page.section(if has_routed_all { "Resources, as routed" } else { "Resources" });
    let mut table = Table::new(&[&["UNIT"][..], &Amounts::NAMES].concat()).indented();
    let mut row = |name: String, own| {
        table.row(
            [name]
                .into_iter()
                .chain(amounts(binary, own).map(|amount| amount.unwrap_or("-".into()))),
        );
    };
    for unit in units {
        row(
            format!("{}{}", unit.name, if unit.is_estimate { " (estimate)" } else { "" }),
            unit.amounts.all(),
        );
    }
    if units.len() > 1 {
        row(
            "all units".into(),
            std::array::from_fn(|kind| units.iter().map(|unit| unit.amounts.all()[kind]).sum()),
        );
    }
    page.table(table);
}

/// Runs of unused banks that are alike share a row: HBM cards have 32.
pub(super) fn memory(binary: &Binary, page: &mut Page) {
    let mut table = Table::new(&["#", "BANK", "TYPE", "BASE", "SIZE", "USED"]).indented();
    let mut index = 0;
    let runs = binary.memory.chunk_by(|a, b| {
        !a.used
            && !b.used
            && (a.kind, a.size) == (b.kind, b.size)
            && a.base_address.checked_add(a.size) == Some(b.base_address)
            && a.name.split('[').next() == b.name.split('[').next()
    });
    for run in runs {
        let first = &run[0];
        let last = &run[run.len() - 1];
        let (number, name, each) = match run.len() {
            1 => (index.to_string(), first.name.to_string(), ""),
            count => (
                format!("{index}-{}", index + count - 1),
                format!("{} to {}", first.name, last.name),
                " each",
            ),
        };
        let used = if first.used { "yes" } else { "no" }.into();
        index += run.len();
        if is_stream(first) {
            continue;
        }
        table.row([
            number,
            name,
            first.kind.into(),
            format!("{:#x}", first.base_address),
            text::size(first.size) + each,
            used,
        ]);
    }
    page.table(table);
}

pub(super) fn clocks(binary: &Binary, page: &mut Page) {
    let mut table = Table::new(&["#", "CLOCK", "TYPE", "MHZ"]).indented();
    for (index, clock) in binary.clocks.iter().enumerate() {
        table.row([
            index.to_string(),
            clock.name.clone(),
            clock.kind.into(),
            clock.mhz.to_string(),
        ]);
    }
    for clock in &binary.system_clocks {
        let mhz = match clock.kind.as_str() {
            "scalable" if clock.achieved_mhz > 0.0 => format!(
                "{} achieved, {} requested, {} by default",
                clock.achieved_mhz, clock.requested_mhz, clock.default_mhz
            ),
            _ => clock.default_mhz.to_string(),
        };
        table.row(["-".into(), clock.name.clone(), format!("platform, {}", clock.kind), mhz]);
    }
    page.table(table);
}
