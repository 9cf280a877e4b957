//! The JSON sections that only describe: how a binary was built, its system clocks, and the
//! pairs that its author added.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::container::{Container, Kind};
use crate::layout::until_nul;
use crate::spelling::scalar;
use crate::{Description, Error, limits, resources};

/// The tools, command line and board behind a binary. What it does not record is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Build {
    /// The linker and its version, such as `v++ 2022.1`.
    pub tool: String,
    /// The linker's own build number and date.
    pub tool_build: String,
    /// The linker's command line.
    pub command_line: String,
    /// The tool that made the platform, and its version.
    pub platform_tool: String,
    /// That tool's build number, and when it made the platform.
    pub platform_build: String,
    /// The board's vendor.
    pub board_vendor: String,
    /// The board's name.
    pub board_name: String,
    /// The board part.
    pub board_part: String,
    /// The FPGA's full part name.
    pub fpga_part: String,
}

/// One of the platform's clocks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SystemClock {
    /// Its name.
    pub name: String,
    /// `fixed` or `scalable`.
    pub kind: String,
    /// The platform's frequency for it.
    pub default_mhz: f64,
    /// What the build asked for, or 0.
    pub requested_mhz: f64,
    /// What the build achieved, or 0.
    pub achieved_mhz: f64,
}

impl SystemClock {
    /// Returns true if the linker has slowed it down, because the design did not meet timing.
    pub fn has_missed_timing(&self) -> bool {
        self.achieved_mhz > 0.0 && self.achieved_mhz.round() < self.requested_mhz.round()
    }
}

/// Reads a JSON section into `T`. Error becomes a note, since loading does not depend on it.
pub(crate) fn json<T: DeserializeOwned>(
    container: &Container,
    kind: Kind,
    notes: &mut Vec<String>,
) -> Result<Option<T>, Error> {
    let parsed = match container.read(kind) {
        Ok(None) => return Ok(None),
        Ok(Some(bytes)) => parse(until_nul(&bytes)),
        Err(Error::Limit(exceeded)) => Err(exceeded.into()),
        Err(damage) => return Err(damage),
    };
    match parsed {
        Ok(document) => Ok(Some(document)),
        Err(cause) => {
            notes.push(format!("{} is not shown: {cause:.200}", kind.name()));
            Ok(None)
        }
    }
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, String> {
    // So short a text cannot take much memory, and serde bounds its own recursion.
    const SHORT: usize = 64 << 10;
    if json.len() > SHORT {
        limits::check_json(json)?;
    }
    serde_json::from_slice(json).map_err(|error| error.to_string())
}

/// The parts that are shown; serde skips the rest without building it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    #[serde(alias = "xsa")]
    dsa: Part,
    xclbin: Part,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Part {
    generated_by: Value,
    board: Value,
}

impl Part {
    fn tool(&self) -> (String, String) {
        let field = |key| scalar(&self.generated_by[key]);
        let pair = |keys: [&'static str; 2], separator: &str| {
            let words: Vec<String> =
                keys.map(field).into_iter().filter(|word| !word.is_empty()).collect();
            words.join(separator)
        };
        (pair(["name", "version"], " "), pair(["cl", "time_stamp"], ", "))
    }
}

/// The parts of SYSTEM_METADATA that are shown.
#[derive(Default, Deserialize)]
#[serde(default)]
struct System {
    #[serde(alias = "xsa")]
    dsa: SystemPart,
    xclbin: SystemPart,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SystemPart {
    clocks: Value,
    available_resources: Value,
    user_regions: Value,
}

#[derive(Deserialize)]
struct SystemDocument {
    #[serde(default)]
    system_diagram_metadata: System,
}

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    build_metadata: Metadata,
}

/// v++ ends BUILD_METADATA with `user_regions`, which repeats the XML and is most of its length. This
/// reads what comes before, if both of the parts that are shown do.
fn before_user_regions(container: &Container) -> Option<Document> {
    let whole = container.read(Kind::BUILD_METADATA).ok()??;
    let end = memchr::memmem::find(&whole, br#""user_regions""#)?;
    let document: Document = parse(&[&whole[..end], br#""":0}}}"#].concat()).ok()?;
    let Metadata { dsa, xclbin } = &document.build_metadata;
    (dsa.board.is_object() && xclbin.generated_by.is_object()).then_some(document)
}

pub(crate) fn build(
    container: &Container,
    notes: &mut Vec<String>,
) -> Result<Option<Build>, Error> {
    let document = match before_user_regions(container) {
        Some(document) => Some(document),
        None => json::<Document>(container, Kind::BUILD_METADATA, notes)?,
    };
    Ok(document.map(|Document { build_metadata: Metadata { dsa, xclbin } }| {
        let ((tool, tool_build), (platform_tool, platform_build)) = (xclbin.tool(), dsa.tool());
        Build {
            tool,
            tool_build,
            command_line: scalar(&xclbin.generated_by["options"]),
            platform_tool,
            platform_build,
            board_vendor: scalar(&dsa.board["vendor"]),
            board_name: scalar(&dsa.board["name"]),
            board_part: scalar(&dsa.board["board_part"]),
            fpga_part: scalar(&dsa.board["part"]),
        }
    }))
}

/// Returns the system clocks that have missed timing, without parsing all of their section. The platform's
/// clocks come near its start, and each is an object with no other inside.
pub(crate) fn slowed_clocks(container: &Container) -> Result<Vec<SystemClock>, Error> {
    const HEAD: u64 = 64 << 10;
    let Some(section) = container.first(Kind::SYSTEM_METADATA) else { return Ok(Vec::new()) };
    let head = container.peek(section, 0, HEAD)?;
    let clock_around = |at: usize| {
        let object =
            &head[memchr::memrchr(b'{', &head[..at])?..=at + memchr::memchr(b'}', &head[at..])?];
        Some(system_clock(&serde_json::from_slice(object).ok()?))
    };
    let places = memchr::memmem::find_iter(&head, br#""achieved_frequency""#).take(64);
    Ok(places.filter_map(clock_around).filter(SystemClock::has_missed_timing).collect())
}

/// Adds the system clocks, the resources and the author's pairs.
pub(crate) fn extras(container: &Container, binary: &mut Description) -> Result<(), Error> {
    if let Some(system) =
        json::<SystemDocument>(container, Kind::SYSTEM_METADATA, &mut binary.notes)?
    {
        let System { dsa, xclbin } = system.system_diagram_metadata;
        binary.resources =
            resources::read(&dsa.available_resources, &xclbin.user_regions).map(Box::new);
        let clocks = dsa.clocks.as_array().into_iter().flatten();
        let clocks = clocks.filter(|clock| clock.is_object()).map(system_clock);
        binary.system_clocks = clocks.filter(|clock| clock.kind != "reserved").collect();
        if let Err(exceeded) = limits::TABLE_ENTRIES.check(binary.system_clocks.len()) {
            binary.system_clocks.clear();
            binary.notes.push(format!("SYSTEM_METADATA is not shown: {exceeded}"));
        }
    }
    if let Some(pairs) = json::<Value>(container, Kind::KEYVALUE_METADATA, &mut binary.notes)? {
        let pairs = pairs.get("keyvalue_metadata").unwrap_or(&pairs)["key_values"].as_array();
        let pairs = pairs.into_iter().flatten().filter(|pair| pair.is_object());
        binary.key_values =
            pairs.map(|pair| (scalar(&pair["key"]), scalar(&pair["value"]))).collect();
    }
    Ok(())
}

fn system_clock(clock: &Value) -> SystemClock {
    let mhz =
        |key| scalar(&clock[key]).parse().ok().filter(|mhz: &f64| mhz.is_finite()).unwrap_or(0.0);
    SystemClock {
        name: scalar(&clock["orig_name"]),
        kind: scalar(&clock["type"]).to_lowercase(),
        default_mhz: mhz("spec_frequency"),
        requested_mhz: mhz("requested_frequency"),
        achieved_mhz: mhz("achieved_frequency"),
    }
}
