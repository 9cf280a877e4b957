//! Shows how a load goes: its scan, its warnings, its wait and its downloads.

use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, Once, OnceLock};
use std::time::{Duration, Instant};

use xclmatch::backend::{Downloading, XrtHelper};
use xclmatch::load::{Candidates, Observer};
use xclmatch::scan::Progress;
use xclmatch::{Error, Request, text};

use super::context::Context;
use super::progress::{has_terminal, scan_line, while_showing};
use super::render::screen;

/// A waiting job reports every two seconds, so an older report means that the wait is over.
const STALE: Duration = Duration::from_secs(3);

pub(super) struct Reporter<'a, 'b> {
    context: &'a mut Context<'b>,
    helper: &'a XrtHelper,
    progress: &'a Progress,
    candidates: &'a OnceLock<Arc<Candidates>>,
}

impl Observer for Reporter<'_, '_> {
    fn progress(&self) -> &Progress {
        self.progress
    }

    fn scanned(&mut self, candidates: &Arc<Candidates>) {
        self.context.warn(candidates.problems().chain(&candidates.scan.warnings));
        self.candidates.get_or_init(|| Arc::clone(candidates));
    }

    fn card_failed(&mut self, failure: &Error) {
        screen::xrt_log(&self.helper.log());
        let card = failure.device().unwrap_or_default();
        let message = format!("{card} failed, so another card is sought: {}", failure.message());
        screen::warning(&Error::setup(message).with_fix(failure.fix().unwrap_or_default()));
    }
}

/// Does `load` with a request that reports its wait. Without a terminal, the first report is printed, and
/// no other. It also returns the scan, which is left for the end of the process to free.
pub(super) fn while_loading<T>(
    request: Request,
    helper: &XrtHelper,
    context: &mut Context,
    load: impl FnOnce(&Request, &mut Reporter) -> T,
) -> (T, ManuallyDrop<Option<Arc<Candidates>>>) {
    let latest = Arc::new(Mutex::new(None));
    let (reported, first) = (Arc::clone(&latest), Once::new());
    let request = request.while_waiting(move |waiting| {
        if !first.is_completed() && !has_terminal() {
            first.call_once(|| screen::note(&format!("waiting: {waiting}")));
        }
        if let Ok(mut reported) = reported.lock() {
            *reported = Some((Instant::now(), waiting.clone()));
        }
    });
    let (progress, candidates) = (&Progress::default(), OnceLock::new());
    let line = || {
        if let Some(Downloading { cards, ended, since }) = helper.downloading() {
            let time = whole_seconds(since.elapsed());
            return Some(format!(
                "loading: {ended} of {} done, {time}",
                text::count(cards, "card")
            ));
        }
        match &*latest.lock().ok()? {
            Some((reported, waiting)) if reported.elapsed() < STALE => {
                let waited = whole_seconds(waiting.waited + reported.elapsed());
                Some(format!("waiting {waited}: {waiting}"))
            }
            None if candidates.get().is_none() => Some(scan_line(progress)),
            _ => None,
        }
    };
    let mut reporter = Reporter { context, helper, progress, candidates: &candidates };
    // Hundreds of jobs may share a terminal, and their lines change only once a second.
    let result = while_showing(Duration::from_millis(500), line, || load(&request, &mut reporter));
    (result, ManuallyDrop::new(candidates.into_inner()))
}

fn whole_seconds(time: Duration) -> String {
    text::duration(Duration::from_secs(time.as_secs()))
}
