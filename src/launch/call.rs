//! Holds the arguments of one call against the kernel's parameters.

use std::sync::Arc;

use super::arguments::ArgumentValue;
use super::execution::Value;
use super::npu::NpuProgram;
use super::parameter::Parameter;
use super::storage::Access;
use super::units::UnitGroup;
use crate::error::{Error, ErrorKind};
use crate::text;

pub(super) struct Call<'a> {
    pub groups: &'a [Arc<UnitGroup>],
    /// The parameters that the caller gives.
    pub parameters: &'a [Parameter],
    pub program: Option<&'a NpuProgram>,
    pub given: &'a [ArgumentValue<'a>],
}

impl<'a> Call<'a> {
    pub(super) fn check_count(&self) -> Result<(), Error> {
        let (declared, given) = (self.parameters.len(), self.given.len());
        // mlir-aie declares five buffers or more, however few a design uses.
        let fewest = match self.program {
            Some(program) if program.knows_its_buffers() => 0,
            Some(_) => 1,
            None => declared,
        };
        if given == declared || (fewest..declared).contains(&given) {
            return Ok(());
        }
        let list = text::join(self.parameters.iter().map(|one| one.argument.declaration()), ", ");
        let kernel = &self.groups[0].kernel.name;
        let count = text::count(declared, "argument");
        let fix = match self.program {
            Some(_) => {
                "pass only the data, since the launcher supplies the opcode and the instructions"
            }
            None => "pass a value for each, and none for a stream",
        };
        Err(Error::usage(format!("{kernel} takes {count} ({list}), and got {given}")).with_fix(fix))
    }

    /// Adds the index and the checked value of every parameter. An array has no value yet.
    pub(super) fn add_values(&self, values: &mut Vec<(u64, Value)>) -> Result<(), Error> {
        let knows_its_buffers = self.program.is_some_and(NpuProgram::knows_its_buffers);
        // A kernel's results go somewhere. If no buffer is marked for them and it has no stream, then
        // any of its buffers may get them.
        let may_be_written =
            |one: &ArgumentValue| one.size_and_access().is_some_and(|(_, it)| it != Access::Read);
        let names_its_output = knows_its_buffers
            || self.given.iter().any(may_be_written)
            || self.groups[0].has_streams();
        for (place, parameter) in self.parameters.iter().enumerate() {
            let value = match self.given.get(place) {
                None => Value::NoBuffer,
                Some(ArgumentValue::Missing) if knows_its_buffers => Value::NoBuffer,
                Some(ArgumentValue::Array(array)) => {
                    parameter.check_memory("an array", array.element)?;
                    Value::NoBuffer
                }
                Some(ArgumentValue::Buffer(element, storage, access)) => {
                    parameter.check_memory("a buffer", *element)?;
                    storage.check_card(&self.groups[0].card, &parameter.title)?;
                    let known = self.program.and_then(|program| program.access(place));
                    let access = match access {
                        Access::Unknown => known.unwrap_or(Access::Unknown),
                        _ if names_its_output => *access,
                        _ => Access::Unknown,
                    };
                    Value::Buffer(Arc::clone(storage), access)
                }
                Some(scalar) => Value::Scalar(parameter.encode(scalar)?),
            };
            values.push((parameter.argument.index, value));
        }
        self.program.map_or(Ok(()), |program| program.check(self.parameters, self.given))
    }

    /// Returns the first of the given buffers that a group's units are not wired to.
    fn first_unreachable(&self, group: &UnitGroup) -> Option<(&'a Parameter, &'a [String])> {
        for (parameter, given) in self.parameters.iter().zip(self.given) {
            if let ArgumentValue::Buffer(_, storage, _) = given
                && !storage.lies_in(&group.banks[parameter.place])
            {
                return Some((parameter, &storage.banks));
            }
        }
        None
    }

    pub(super) fn group_that_reaches(&self) -> Result<&'a Arc<UnitGroup>, Error> {
        let mut lines = Vec::new();
        for group in self.groups {
            let Some((parameter, banks)) = self.first_unreachable(group) else {
                return Ok(group);
            };
            lines.push((group, parameter, banks));
        }
        let lines = lines.into_iter().take(8).map(|(group, parameter, banks)| {
            let units = text::abridged_list(&group.units, 4);
            format!("on {units}, {}", parameter.wrong_bank(&group.banks[parameter.place], banks))
        });
        let fix = "make each buffer under its own argument's name, all with one launcher";
        Err(Error::of_lines(ErrorKind::Usage, lines).with_fix(fix))
    }
}
