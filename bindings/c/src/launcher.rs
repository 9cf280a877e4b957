//! The checked launcher and its runs, which `xclmatch_launch.hpp` gives types.

use std::ffi::{c_char, c_int, c_void};

use xclmatch::Error;
use xclmatch::launch::{Access, ArgumentValue, HostArray, Instructions};

use crate::buffer::{Buffer, Element};
use crate::cards::{self, Card};
use crate::status::{
    Status, duration, free, given, guarded, items, optional_text, store, text_argument,
};

/// One kernel on one card, with its arguments checked. It keeps the card programmed and leased, and can
/// be shared between threads.
pub struct Launcher {
    launcher: xclmatch::Launcher,
    is_native: bool,
}

/// A kernel that has been started.
pub struct Run(xclmatch::Run);

/// What an argument's `data` points to.
#[repr(C)]
pub enum Form {
    /// One element.
    Value = 0,
    /// An xclmatch_buffer.
    Buffer = 1,
    /// `count` elements, which are copied to the card for the run, and back after it.
    Array = 2,
}

/// One argument of a kernel.
#[repr(C)]
pub struct Argument {
    /// One of the values of xclmatch_form.
    form: c_int,
    /// 1 if the kernel only reads the buffer or the array, and else 0.
    is_const: c_int,
    /// The type of a value, or of an array's elements.
    element: Element,
    /// The value, the buffer or the array.
    data: *const c_void,
    /// The length of an array.
    count: usize,
}

impl Argument {
    fn is_array(&self) -> bool {
        self.form == Form::Array as c_int
    }
}

/// Reads the arguments, and calls `launch` with them.
unsafe fn with_values<T>(
    arguments: &[Argument],
    launch: impl FnOnce(&[ArgumentValue]) -> Result<T, Error>,
) -> Result<T, Error> {
    let mut arrays = Vec::new();
    for Argument { is_const, element, data, count, .. } in
        arguments.iter().filter(|one| one.is_array())
    {
        let element = element.checked()?;
        // SAFETY: the caller has that many elements, and a run reads no const array after its start.
        unsafe {
            items(data.cast::<u8>(), count.saturating_mul(element.size), "data")?;
            let axes = vec![(*count, element.size as isize)];
            arrays.push(HostArray::new(data.cast_mut().cast(), element, axes, *is_const == 0));
        }
    }
    let mut arrays = arrays.iter();
    let mut values = Vec::with_capacity(arguments.len());
    for argument @ Argument { form, is_const, element, data, .. } in arguments {
        values.push(if *form == Form::Value as c_int {
            let element = element.checked()?;
            // SAFETY: the caller's value has that size.
            ArgumentValue::Scalar(element, unsafe { items(data.cast(), element.size, "data") }?)
        } else if *form == Form::Buffer as c_int {
            // SAFETY: the caller passes a live buffer or NULL.
            let buffer = given(unsafe { data.cast::<Buffer>().as_ref() }, "buffer")?;
            buffer.memory.argument(if *is_const == 0 { Access::Unknown } else { Access::Read })
        } else if argument.is_array()
            && let Some(array) = arrays.next()
        {
            ArgumentValue::Array(array)
        } else {
            return Err(Error::usage(format!("{form} is no value of xclmatch_form")));
        });
    }
    launch(&values)
}

/// Makes a launcher for a loaded card or a unit. `kernel` is a name or a signature. An NPU's
/// `instructions` are the name of a file, its path or a pattern; or else `bytes` has `size` bytes of them.
/// What is NULL must be the only choice. The caller owns *launcher, and frees it with
/// xclmatch_launcher_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_launcher_new(
    card: Option<&Card>,
    kernel: *const c_char,
    instructions: *const c_char,
    bytes: *const c_void,
    size: usize,
    launcher: *mut *mut Launcher,
) -> Status {
    // SAFETY: the caller's pointers are valid or NULL.
    unsafe {
        store(launcher, "launcher", || {
            let file = optional_text(instructions);
            let mut instructions = file.as_deref().map(Instructions::File);
            if !bytes.is_null() {
                instructions = Some(Instructions::Bytes(items(bytes.cast(), size, "bytes")?));
            }
            let launcher =
                cards::target(card)?.launcher(optional_text(kernel).as_deref(), instructions)?;
            Ok(Launcher { launcher, is_native: cards::native(card).is_ok() })
        })
    }
}

/// Frees a launcher. Its buffers and its runs stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_launcher_free(launcher: *mut Launcher) {
    // SAFETY: the caller gives it up.
    unsafe { free(launcher) }
}

/// Makes a buffer in the bank of the named argument, with `count` of these elements, or with zeros if they
/// are NULL. The caller owns *buffer, and frees it with xclmatch_buffer_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_launcher_buffer(
    launcher: Option<&Launcher>,
    argument: *const c_char,
    element: Element,
    elements: *const c_void,
    count: usize,
    buffer: *mut *mut Buffer,
) -> Status {
    // SAFETY: the caller's pointers are valid or NULL.
    unsafe {
        store(buffer, "buffer", || {
            let Launcher { launcher, is_native } = given(launcher, "launcher")?;
            let (argument, element) = (text_argument(argument, "argument")?, element.checked()?);
            let memory = if elements.is_null() {
                launcher.untyped_zeroed(&argument, element, count)?
            } else {
                let bytes = items(elements.cast(), count.saturating_mul(element.size), "elements")?;
                launcher.untyped_buffer(&argument, element, bytes)?
            };
            Ok(Buffer { memory, is_native: *is_native })
        })
    }
}

/// Sets the global and the local sizes of an OpenCL C kernel's later runs. No other thread may use the
/// launcher meanwhile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_launcher_set_work_size(
    launcher: Option<&mut Launcher>,
    global: *const usize,
    global_count: usize,
    local: *const usize,
    local_count: usize,
) -> Status {
    // SAFETY: the caller has that many sizes.
    guarded(|| unsafe {
        let (global, local) =
            (items(global, global_count, "global")?, items(local, local_count, "local")?);
        given(launcher, "launcher")?.launcher.set_work_size_from(global, local)
    })
}

/// For generated wrappers. Fails unless an NPU's instructions need buffers of just these sizes in bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_launcher_expect_least_sizes(
    launcher: Option<&Launcher>,
    sizes: *const u64,
    count: usize,
) -> Status {
    // SAFETY: the caller has that many sizes.
    guarded(|| unsafe {
        given(launcher, "launcher")?.launcher.expect_least_sizes(items(sizes, count, "sizes")?)
    })
}

/// Checks the arguments, runs the kernel, and waits for as long as that takes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_launcher_run(
    launcher: Option<&Launcher>,
    arguments: *const Argument,
    count: usize,
) -> Status {
    // SAFETY: the caller has that many arguments, whose pointers are valid or NULL.
    guarded(|| unsafe {
        let launcher = &given(launcher, "launcher")?.launcher;
        with_values(items(arguments, count, "arguments")?, |values| launcher.run_with(values, None))
    })
}

/// Checks the arguments and starts the kernel. An array must be const, and need not outlast the call. The
/// caller owns *run, and frees it with xclmatch_run_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_launcher_start(
    launcher: Option<&Launcher>,
    arguments: *const Argument,
    count: usize,
    run: *mut *mut Run,
) -> Status {
    // SAFETY: as for xclmatch_launcher_run.
    unsafe {
        store(run, "run", || {
            let launcher = &given(launcher, "launcher")?.launcher;
            let arguments = items(arguments, count, "arguments")?;
            if let Some(place) =
                arguments.iter().position(|one| one.is_array() && one.is_const == 0)
            {
                let message = format!(
                    "argument {place} is the host's own memory, which may be gone before the run has ended"
                );
                let fix =
                    "give `start` a buffer for each result and make the rest const, or call `run`";
                return Err(Error::usage(message).with_fix(fix));
            }
            with_values(arguments, |values| launcher.start_with(values)).map(Run)
        })
    }
}

/// Waits until the kernel has ended, for at most so many seconds, which may be infinity. After a time-out
/// it can be called again.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_run_wait(run: Option<&Run>, seconds: f64) -> Status {
    guarded(|| given(run, "run")?.0.wait(duration(seconds)?))
}

/// How many seconds a run took on the host's clock, or -1 unless it has succeeded.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_run_seconds(run: Option<&Run>) -> f64 {
    run.and_then(|run| run.0.duration()).map_or(-1.0, |time| time.as_secs_f64())
}

/// Frees a run. That does not stop the kernel, which nothing can.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_run_free(run: *mut Run) {
    // SAFETY: the caller gives it up.
    unsafe { free(run) }
}
