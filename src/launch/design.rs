//! One binary on one device, which is opened when it is used.
//!
//! An FPGA's binary stays open. An NPU has room for only a few contexts, so a design that needs one
//! takes it from the design of this process that has been idle longest. That one is opened again at its
//! next run. Buffers belong to the device, and outlast all this.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;
use std::{fmt, thread};

use super::calls::{Raw, XrtResult};
use super::xrt::{self, Command};
use crate::backend::cause::Cause;
use crate::backend::{Fault, Refusal, Step};
use crate::binary::Binary;
use crate::device::Device;
use crate::error::Error;
use crate::os::locked;
use crate::text;

/// The designs of this process that have had a context on an NPU. Whoever opens one holds the lock.
static ON_NPUS: Mutex<Vec<Weak<Design>>> = Mutex::new(Vec::new());

/// Counts the uses of all designs, and so tells which has been idle longest.
static USES: AtomicU64 = AtomicU64::new(0);

type Open = dyn Fn() -> Result<xrt::Context, Refusal> + Send + Sync;

/// The fields drop in the order in which XRT wants them released.
pub(crate) struct Design {
    state: Mutex<State>,
    open: Box<Open>,
    /// What must outlive the design, such as the card's lease.
    _held: Box<dyn Send + Sync>,
    pub(super) device: Device,
    pub(crate) binary: Binary,
    /// The wanted kernels that XRT can start, by XRT's names.
    pub(super) kernels: Vec<String>,
}

#[derive(Default)]
struct State {
    /// A run has a reference to it from its start to its end, so the only reference means idle.
    context: Option<Arc<Context>>,
    last_use: u64,
    /// Whether the program has XRT's own handles. The context would outlive its closing then.
    is_pinned: bool,
}

/// A design while it is open.
pub(super) struct Context {
    wanted_kernels: OnceLock<Vec<xrt::Kernel>>,
    launchers: Mutex<Vec<Weak<KernelSlot>>>,
    pub xrt: xrt::Context,
}

/// Where a launcher keeps its kernel. The slot is emptied when the design is closed.
pub(super) type KernelSlot = Mutex<Option<OpenKernel>>;

/// The commands go before their kernel.
pub(super) struct OpenKernel {
    /// Commands that have completed. Making one takes several system calls, so they are used again.
    pub idle_commands: Vec<Command>,
    pub kernel: xrt::Kernel,
}

/// XRT's own objects for a design, in the form that its table of calls keeps them. They last as long as
/// the card does.
pub struct XrtHandles {
    /// The hardware context.
    pub context: Raw,
    /// The wanted kernels that XRT can start, by name.
    pub kernels: Vec<(String, Raw)>,
}

// SAFETY: XRT's contexts and kernels may be used from any thread.
unsafe impl Send for XrtHandles {}

impl Context {
    /// Has a slot emptied when this context is closed.
    pub(super) fn adopt(&self, slot: &Arc<KernelSlot>) {
        let mut launchers = locked(&self.launchers);
        launchers.retain(|other| other.strong_count() > 0);
        launchers.push(Arc::downgrade(slot));
    }

    fn open_kernels(&self, names: &[String]) -> XrtResult<Vec<xrt::Kernel>> {
        names.iter().map(|name| xrt::Kernel::open(&self.xrt, name)).collect()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        for slot in locked(&self.launchers).iter().filter_map(Weak::upgrade) {
            locked(&slot).take();
        }
    }
}

impl Design {
    /// Returns a design that is not open yet.
    pub(crate) fn new(
        device: &Device,
        binary: &Binary,
        kernels: &[String],
        held: impl Send + Sync + 'static,
        open: impl Fn() -> Result<xrt::Context, Refusal> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            open: Box::new(open),
            _held: Box::new(held),
            device: device.clone(),
            binary: binary.clone(),
            kernels: kernels.into(),
        })
    }

    /// Opens the design and its wanted kernels for the first time. Kernels that are kept open make a
    /// card show as in use.
    pub(crate) fn load(self: &Arc<Self>, keeps_kernels: bool) -> Result<(), Refusal> {
        let context = self.wait_for_context()?;
        let kernels = context.open_kernels(&self.kernels);
        let kernels = kernels.map_err(|_| context.xrt.device.calls.refusal(Step::Kernel))?;
        if keeps_kernels {
            context.wanted_kernels.get_or_init(|| kernels);
        }
        Ok(())
    }

    /// Returns the open design. `None` means that it must wait until another design's runs have ended.
    pub(super) fn try_to_open(self: &Arc<Self>) -> Result<Option<Arc<Context>>, Error> {
        self.context().map_err(|refusal| self.explain(refusal))
    }

    /// Like [`Design::try_to_open`], and waits for those runs.
    pub(super) fn open(self: &Arc<Self>) -> Result<Arc<Context>, Error> {
        self.wait_for_context().map_err(|refusal| self.explain(refusal))
    }

    /// Returns XRT's own handles, and keeps the design open from now on.
    pub(crate) fn handles(self: &Arc<Self>) -> Result<XrtHandles, Error> {
        let context = self.open()?;
        locked(&self.state).is_pinned = true;
        if context.wanted_kernels.get().is_none() {
            let kernels = context.open_kernels(&self.kernels);
            let kernels = kernels.map_err(|cause| self.refusal_to_open("a kernel", &cause))?;
            context.wanted_kernels.get_or_init(|| kernels);
        }
        let raws = context.wanted_kernels.get().into_iter().flatten().map(|one| one.handle.raw());
        let kernels = self.kernels.iter().cloned().zip(raws).collect();
        Ok(XrtHandles { context: context.xrt.handle.raw(), kernels })
    }

    pub(super) fn kernel(&self, name: &str) -> Result<&xclbin::Kernel, Error> {
        self.binary.kernel(name).ok_or_else(|| {
            let path = text::path(&self.binary.path);
            let others = text::abridged_list(self.binary.kernel_names(), 8);
            Error::usage(format!("{path} has no kernel `{name}`; it has {others}"))
                .with_fix("name one of those")
        })
    }

    /// Returns the error for a kernel that XRT has not opened.
    pub(super) fn refusal_to_open(&self, kernel: &str, cause: &str) -> Error {
        let error = refusal(&self.device, &format!("open {kernel}"), cause);
        if !self.binary.kernels.iter().any(xclbin::Kernel::is_exclusive) {
            return error;
        }
        error.with_fix(
            "use one launcher for each kernel, and none of the card's own kernel objects; where a \
             binary has a mailbox or a counted restart, XRT gives a unit to one owner at a time",
        )
    }

    fn explain(&self, refusal: Refusal) -> Error {
        let mut error = Cause::of_fault(Fault::Refused(refusal), &self.device, false).error();
        let path = text::printable(&text::path(&self.binary.path)).into_owned();
        error.message = format!("{path} cannot be opened: {}", error.message);
        error.on_device(&self.device.id)
    }

    fn wait_for_context(self: &Arc<Self>) -> Result<Arc<Context>, Refusal> {
        loop {
            match self.context()? {
                Some(context) => return Ok(context),
                None => thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    fn context(self: &Arc<Self>) -> Result<Option<Arc<Context>>, Refusal> {
        let Some(npu) = self.device.npu() else { return self.open_in_driver().map(Some) };
        if let Some(context) = self.context_if_open() {
            return Ok(Some(context));
        }
        let mut on_npus = locked(&ON_NPUS);
        if let Some(context) = self.context_if_open() {
            return Ok(Some(context));
        }
        on_npus.retain(|other| other.upgrade().is_some_and(|other| other.is_open()));
        let mut others: Vec<Arc<Self>> = on_npus.iter().filter_map(Weak::upgrade).collect();
        others.retain(|other| other.device.id == self.device.id);
        let mut is_full = others.len() >= npu.most_contexts();
        others.retain(|other| !locked(&other.state).is_pinned);
        others.sort_by_cached_key(|other| locked(&other.state).last_use);
        loop {
            // The driver may lack room before the count is reached, for the sake of other programs or
            // of a design's width.
            if !is_full || others.is_empty() {
                match self.open_in_driver() {
                    Ok(context) => {
                        on_npus.push(Arc::downgrade(self));
                        return Ok(Some(context));
                    }
                    Err(refusal) if others.is_empty() || !refusal.may_lack_room_on_npu() => {
                        return Err(refusal);
                    }
                    Err(_) => {}
                }
            }
            let Some(closed) = others.iter().position(|other| other.close_if_idle()) else {
                return Ok(None);
            };
            others.remove(closed);
            is_full = false;
        }
    }

    fn is_open(&self) -> bool {
        locked(&self.state).context.is_some()
    }

    fn context_if_open(&self) -> Option<Arc<Context>> {
        let mut state = locked(&self.state);
        state.last_use = USES.fetch_add(1, Ordering::Relaxed);
        state.context.clone()
    }

    fn open_in_driver(&self) -> Result<Arc<Context>, Refusal> {
        let mut state = locked(&self.state);
        if let Some(context) = &state.context {
            return Ok(Arc::clone(context));
        }
        let xrt = (self.open)()?;
        let context = Context { wanted_kernels: OnceLock::new(), launchers: Mutex::default(), xrt };
        Ok(Arc::clone(state.context.insert(Arc::new(context))))
    }

    /// Returns true if the design is closed afterwards.
    fn close_if_idle(&self) -> bool {
        let mut state = locked(&self.state);
        if !state.is_pinned {
            state.context.take_if(|context| Arc::strong_count(context) == 1);
        }
        state.context.is_none()
    }
}

/// Returns the error for a call that XRT has refused. `task` completes "XRT could not".
pub(super) fn refusal(device: &Device, task: &str, cause: &str) -> Error {
    Error::of_device(format!("{}: XRT could not {task}: {cause}", device.id))
        .with_fix("see XRT's log and `dmesg`")
}

impl fmt::Debug for Design {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Design").field(&self.binary.path).finish()
    }
}
