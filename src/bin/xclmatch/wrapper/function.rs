//! What a wrapper says of each kernel, in whichever language.

use std::collections::{BTreeMap, BTreeSet};

use xclmatch::launch::{self, Parameter};
use xclmatch::plan::KernelSpec;
use xclmatch::xclbin::{BufferUse, Family, Footprint, Format, Kernel};
use xclmatch::{Binary, Error, scan, text};

/// A request takes no more kernels than this. Each function checks its own signature besides.
const MOST_SIGNATURES: usize = 16;

pub(super) struct Wrapper {
    pub functions: Vec<Function>,
    pub is_for_npu: bool,
}

pub(super) struct Function {
    /// What it is to be called, before that is made an identifier.
    pub name: String,
    /// The kernel, as a request and a launcher take it.
    pub signature: String,
    /// The pattern for its design, where the wrapper has several.
    pub design: Option<String>,
    /// What the caller passes. It is `None` where an NPU's instructions do not show that.
    pub parameters: Option<Vec<Parameter>>,
    /// The least size in bytes of each of an NPU's buffers, where those are known.
    pub least_sizes: Option<Vec<u64>>,
}

/// One build of a function.
struct Build<'a> {
    binary: &'a Binary,
    kernel: &'a Kernel,
    /// The kernel's name, with its instance if it has several.
    name: String,
    least_sizes: Option<Vec<u64>>,
}

impl Wrapper {
    pub(super) fn of(binaries: &[Binary]) -> Result<(Self, Vec<Error>), Error> {
        let is_for_npu = |binary: &Binary| binary.family == Family::Npu;
        if let Some(npu) = binaries.iter().find(|binary| is_for_npu(binary))
            && !binaries.iter().all(is_for_npu)
        {
            return Err(Error::input(
                &npu.path,
                "it is for an NPU, and other binaries are for FPGAs",
            )
            .with_fix("generate a wrapper for each kind"));
        }
        let designs = BTreeSet::from_iter(binaries.iter().map(|one| scan::name_in_path(one).1));
        let is_for_npu = binaries.iter().any(is_for_npu);
        let has_designs = is_for_npu && designs.len() > 1;

        let mut warnings = Vec::new();
        let mut builds = BTreeMap::<(Option<String>, String), Vec<Build>>::new();
        for binary in binaries {
            let design = has_designs.then(|| scan::name_in_path(binary).1);
            for kernel in binary.real_kernels() {
                if let Err(refusal) = launch::check_can_be_launched(kernel) {
                    warnings.push(left_out(binary, refusal.message()));
                    continue;
                }
                for build in Build::all_of(binary, kernel) {
                    builds.entry((design.clone(), build.name.clone())).or_default().push(build);
                }
            }
        }
        let mut functions = Vec::new();
        for ((design, name), own) in &builds {
            let Some(signature) = own[0].signature() else {
                warnings.push(left_out(own[0].binary, &format!("no request can name `{name}`")));
                continue;
            };
            check_alike(own)?;
            let is_alone = builds.keys().filter(|(other, _)| other == design).count() == 1;
            functions.push(Function {
                name: match design {
                    Some(design) if is_alone => design.clone(),
                    Some(design) => format!("{design}_{name}"),
                    None => name.clone(),
                },
                signature,
                design: design.as_ref().map(|design| pattern_for(design, binaries)),
                parameters: own[0].parameters(),
                least_sizes: own[0].least_sizes.clone(),
            });
        }
        if functions.is_empty() {
            return Err(Error::usage("no binary has a kernel that a launcher can run")
                .with_fix("see what `xclmatch info` shows of them"));
        }
        Ok((Self { functions, is_for_npu }, warnings))
    }

    /// Returns the signatures that a load asks for.
    pub(super) fn signatures(&self) -> Vec<&str> {
        let all = BTreeSet::from_iter(self.functions.iter().map(|one| one.signature.as_str()));
        all.into_iter().take(MOST_SIGNATURES).collect()
    }

    /// Returns the designs that a load asks for.
    pub(super) fn designs(&self) -> Vec<&str> {
        let all =
            BTreeSet::from_iter(self.functions.iter().filter_map(|one| one.design.as_deref()));
        all.into_iter().collect()
    }
}

fn left_out(binary: &Binary, cause: &str) -> Error {
    Error::input(&binary.path, format!("{cause}; the wrapper has no function for it"))
}

/// Returns the pattern that picks all the builds of a design.
fn pattern_for(design: &str, binaries: &[Binary]) -> String {
    let own = binaries.iter().map(scan::name_in_path).filter(|(_, name)| name == design);
    let parts = Vec::from_iter(BTreeSet::from_iter(own.map(|(part, _)| part)));
    match &parts[..] {
        [only] => only.clone(),
        _ => format!("{{{}}}", parts.join(",")),
    }
}

/// Fails if one function could not call all these builds.
fn check_alike(builds: &[Build]) -> Result<(), Error> {
    let first = &builds[0];
    let wanted: Option<KernelSpec> = first.signature().and_then(|text| text.parse().ok());
    for other in &builds[1..] {
        let mut difference = wanted.as_ref().and_then(|wanted| wanted.difference(other.binary));
        if other.least_sizes != first.least_sizes {
            difference = Some(format!("{} needs buffers of other sizes", first.name));
        }
        if let Some(difference) = difference {
            let message = format!("{difference}, going by {}", text::path(&first.binary.path));
            return Err(Error::input(&other.binary.path, message)
                .with_fix("build both from the same source, or leave one out"));
        }
    }
    Ok(())
}

impl<'a> Build<'a> {
    fn all_of(binary: &'a Binary, kernel: &'a Kernel) -> Vec<Self> {
        // Instructions that use a buffer which their kernel lacks cannot run.
        let sizes = |footprint: &Footprint| {
            let uses = footprint.buffers.as_deref()?;
            uses.iter()
                .all(|one| one.index < kernel.args.len())
                .then(|| BufferUse::least_sizes(uses))
        };
        let build = |name, least_sizes| Self { binary, kernel, name, least_sizes };
        match &kernel.layout[..] {
            _ if binary.format != Format::FullElf => {
                let chosen = binary.choose_instructions(None, None).ok();
                let chosen = chosen.filter(|_| kernel.starts_with_instructions());
                vec![build(kernel.name.clone(), chosen.and_then(|file| sizes(&file.footprint)))]
            }
            [only] => vec![build(kernel.name.clone(), sizes(&only.footprint))],
            all => {
                let name = |instance: &str| format!("{}:{instance}", kernel.name);
                all.iter().map(|one| build(name(&one.name), sizes(&one.footprint))).collect()
            }
        }
    }

    /// Returns the fullest signature that reads back as this very kernel. Only odd names need less than
    /// the whole declaration.
    fn signature(&self) -> Option<String> {
        let (name, arguments) = (&self.name, &self.kernel.args);
        let declarations = text::join(arguments.iter().map(|one| one.declaration()), ", ");
        let types = text::join(arguments.iter().map(|one| &one.type_name), ", ");
        let reads_back = |signature: &String| {
            let wanted = signature.parse::<KernelSpec>().ok().filter(|one| one.name == *name);
            !signature.contains('\0')
                && wanted.is_some_and(|one| one.difference(self.binary).is_none())
        };
        [format!("{name}({declarations})"), format!("{name}({types})"), name.clone()]
            .into_iter()
            .find(reads_back)
    }

    fn parameters(&self) -> Option<Vec<Parameter>> {
        let mut parameters = Parameter::all_of(self.kernel);
        let has_preamble = self.kernel.starts_with_instructions();
        if has_preamble || self.binary.format == Format::FullElf {
            parameters.drain(..if has_preamble { parameters.len().min(3) } else { 0 });
            parameters.truncate(self.least_sizes.as_ref()?.len());
        }
        Some(parameters)
    }
}
