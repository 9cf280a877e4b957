//! An NPU binary's instructions, and the choice among them.

use std::collections::BTreeSet;
use std::path::Path;

use globset::GlobBuilder;
use xclbin::{Architecture, Evidence, Family, Kernel};

use super::Binary;
use crate::companion::{Companion, CompanionKind};
use crate::error::{Error, ErrorKind};
use crate::text::terms::INSTRUCTIONS;
use crate::{input, limits, text};

/// At most this many files are named in a message.
const LISTED: usize = 32;

impl Binary {
    /// Returns the NPU instructions that a scan has found to be its own. It may have several, such as
    /// one stream for each size of matrix.
    pub fn instructions(&self) -> impl Iterator<Item = &Companion> + Clone {
        self.companions.iter().filter(|companion| companion.kind == CompanionKind::Instructions)
    }

    /// Returns true for an mlir-aie design, which does nothing without instructions.
    pub fn needs_instructions(&self) -> bool {
        self.family == Family::Npu && self.real_kernels().any(Kernel::takes_instructions)
    }

    /// Tells its instructions from other instructions. It is 0 if it has none.
    pub(crate) fn instructions_digest(&self) -> u64 {
        self.instructions()
            .filter_map(|file| file.digest)
            .fold(0, |sum, one| sum.wrapping_add(one.0))
    }

    /// Checks the instructions that a scan has found to be its own. A design with no cores has no code
    /// to show its generation, and then they decide it.
    pub(crate) fn check_instructions(&mut self) {
        let generations = self.instructions().map(|file| file.summary()?.generation);
        let generations = Vec::from_iter(BTreeSet::from_iter(generations));
        if let (Some(aie), &[Some(generation)]) = (&mut self.description.aie, &generations[..]) {
            let is_ruled_out =
                aie.evidence == Evidence::Geometry && generation == Architecture::Aie2;
            if aie.generation.is_none() && !is_ruled_out {
                aie.generation = Some(generation);
                aie.evidence = Evidence::Instructions;
            }
        }
        for file in &mut self.companions {
            file.check_against_binary(&self.description);
        }
    }

    /// Returns the instructions that a run on an NPU of this generation is to get.
    ///
    /// `choice` is the name of a file, its path, or a pattern such as `*m128*`. Without one, the binary
    /// must have just one file of instructions that its routes do not rule out.
    ///
    /// # Errors
    /// `ErrorKind::Usage` with a list of the files, if the choice is not of exactly one.
    /// `ErrorKind::Input` if there are no instructions, or if they have a fault.
    pub fn choose_instructions(
        &self,
        choice: Option<&str>,
        generation: Option<Architecture>,
    ) -> Result<Companion, Error> {
        if !self.is_npu_xclbin() {
            let cause = "it takes no file of instructions; only an xclbin for an NPU does";
            return Err(
                Error::input(&self.path, cause).with_fix("give the program only the binary")
            );
        }
        let chosen = match choice {
            Some(choice) => self.instructions_named(choice)?,
            None => self.only_instructions()?.clone(),
        };
        self.checked(chosen, generation)
    }

    /// Like [`Binary::choose_instructions`], for bytes that a program has made. `name` stands for their
    /// path.
    pub(crate) fn take_instructions(
        &self,
        name: &Path,
        bytes: &[u8],
        generation: Option<Architecture>,
    ) -> Result<Companion, Error> {
        let within_limit = limits::NPU_CODE.check(bytes.len());
        within_limit.map_err(|exceeded| {
            Error::input(name, exceeded).with_fix("split the work into several runs")
        })?;
        self.checked(instructions_in(name, bytes)?, generation)
    }

    fn checked(
        &self,
        mut chosen: Companion,
        generation: Option<Architecture>,
    ) -> Result<Companion, Error> {
        if chosen.fault.is_none() {
            chosen.check_against_binary(self);
        }
        if let (Some(generation), None) = (generation, &chosen.fault) {
            chosen.check_generation(generation, "the device");
        }
        chosen.problem().map_or(Ok(chosen), Err)
    }

    fn only_instructions(&self) -> Result<&Companion, Error> {
        let Some(first) = self.instructions().next() else {
            return Err(self.lack_of_instructions());
        };
        let mut fitting = Vec::from_iter(self.instructions());
        fitting.retain(|file| !file.is_ruled_out_for(self.aie.as_ref()));
        match fitting[..] {
            [] => Ok(first),
            [only] => Ok(only),
            _ => Err(self
                .choice_needed(&format!("it has {} instruction streams", fitting.len()), &fitting)),
        }
    }

    fn lack_of_instructions(&self) -> Error {
        let name = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let fix = format!(
            "keep exactly one file of instructions beside it as {name}.insts.bin, or give them to \
             {INSTRUCTIONS}"
        );
        if self.possible_instructions.is_empty() {
            let cause = "no instruction stream or NPU program beside it is its own";
            return Error::input(&self.path, cause).with_fix(fix);
        }
        let files =
            text::abridged_list_by(&self.possible_instructions, 4, |file| text::path(&file.path));
        Error::input(
            &self.path,
            format!("it is not plain which instructions are its own; they may be {files}"),
        )
        .with_fix(fix)
    }

    fn instructions_named(&self, choice: &str) -> Result<Companion, Error> {
        let known = Vec::from_iter(self.instructions().chain(self.possible_instructions.iter()));
        let mut matching = known.clone();
        matching.retain(|file| file.path.ends_with(choice));
        if matching.is_empty() {
            // The user may know better than the names do, so any other file is taken too.
            let beside = self.path.with_file_name(choice);
            if let Some(path) = [Path::new(choice), &beside].into_iter().find(|path| path.is_file())
            {
                return instructions_in(path, &input::read(path, limits::NPU_CODE)?);
            }
            let pattern = GlobBuilder::new(&format!("**/{choice}")).literal_separator(true).build();
            let pattern = pattern.map_err(|error| {
                Error::usage(format!("`{choice}` is no pattern of a file: {}", error.kind()))
            })?;
            let pattern = pattern.compile_matcher();
            matching.extend(known.iter().filter(|file| pattern.is_match(&file.path)));
        }
        match matching[..] {
            [only] => Ok(only.clone()),
            [] if known.is_empty() => Err(Error::input(choice, "there is no such file")
                .with_fix("give the path of the instructions")),
            [] => {
                Err(self.choice_needed(&format!("`{choice}` is none of its instructions"), &known))
            }
            _ => Err(self.choice_needed(&format!("`{choice}` matches several files"), &matching)),
        }
    }

    fn choice_needed(&self, cause: &str, files: &[&Companion]) -> Error {
        let names = text::abridged_list_by(files, LISTED, |file| {
            text::shell_word(text::file_name(&file.path)).into_owned()
        });
        Error::input(&self.path, format!("{cause}; choose among {names}"))
            .with_kind(ErrorKind::Usage)
            .with_fix(format!("give one of those to {INSTRUCTIONS}"))
    }
}

fn instructions_in(path: &Path, bytes: &[u8]) -> Result<Companion, Error> {
    let file =
        Companion::may_start_with(path, bytes).then(|| Companion::of_instructions(path, bytes));
    file.flatten().ok_or_else(|| {
        Error::input(path, "it holds no instructions for an NPU")
            .with_fix("give the insts.bin, insts.txt or insts.elf of the design")
    })
}
