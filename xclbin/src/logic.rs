//! The kernels of a binary and their wiring, which take most of the time of reading it.
//!
//! Builds of one design often have the same bytes in all these sections, so what was parsed is kept.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::fast::FixedState;

use crate::container::{Container, Kind};
use crate::tables::{self, Tables};
use crate::xml::{self, Xml};
use crate::{Error, Kernel};

const SECTIONS: [Kind; 7] = [
    Kind::EMBEDDED_METADATA,
    Kind::MEM_TOPOLOGY,
    Kind::IP_LAYOUT,
    Kind::CONNECTIVITY,
    Kind::GROUP_TOPOLOGY,
    Kind::GROUP_CONNECTIVITY,
    Kind::CLOCK_FREQ_TOPOLOGY,
];
/// No more is kept once the kept sections have this many bytes.
const MOST_KEPT: usize = 8 << 20;

pub(crate) struct Logic {
    /// What the XML says besides the kernels, if there is any XML.
    pub xml: Option<Xml>,
    pub kernels: Arc<[Kernel]>,
    pub tables: Tables,
}

impl Logic {
    fn parse(container: &Container) -> Result<Self, Error> {
        let mut xml = None;
        let mut kernels = Vec::new();
        if let Some(bytes) = container.read(Kind::EMBEDDED_METADATA)? {
            kernels.append(&mut xml.insert(xml::parse(&bytes)?).kernels);
        }
        let tables = tables::read(container, &mut kernels)?;
        Ok(Self { xml, kernels: kernels.into(), tables })
    }
}

/// The logic that has been parsed so far, by the hash of its sections.
#[derive(Default)]
pub(crate) struct Known(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    by_hash: HashMap<u64, Arc<Entry>>,
    size: usize,
}

struct Entry {
    sections: Vec<Option<Vec<u8>>>,
    logic: Arc<Logic>,
}

impl Known {
    pub(crate) fn read(&self, container: &Container) -> Result<Arc<Logic>, Error> {
        let mut sections = Vec::with_capacity(SECTIONS.len());
        for kind in SECTIONS {
            // An empty section does not mean the same as an absent one.
            let bytes = container.read(kind)?.unwrap_or_default();
            sections.push(container.has(kind).then_some(bytes));
        }
        let hash = FixedState::default().hash_one(&sections);
        let known = self.entries().by_hash.get(&hash).cloned();
        if let Some(entry) = known
            && entry.sections.iter().map(Option::as_deref).eq(sections.iter().map(Option::as_deref))
        {
            return Ok(Arc::clone(&entry.logic));
        }

        let logic = Arc::new(Logic::parse(container)?);
        let size: usize = sections.iter().flatten().map(|bytes| bytes.len()).sum();
        let mut entries = self.entries();
        if entries.size + size <= MOST_KEPT {
            let sections = sections.into_iter().map(|bytes| bytes.map(Vec::from)).collect();
            entries.by_hash.insert(hash, Arc::new(Entry { sections, logic: Arc::clone(&logic) }));
            entries.size += size;
        }
        Ok(logic)
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
