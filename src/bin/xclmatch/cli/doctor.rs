//! `xclmatch doctor`

use super::Status;
use super::context::Context;
use super::json::report::{Findings, Report};
use super::render::screen::Tone;
use super::render::table::{Cell, Table};

pub(super) fn run(context: &mut Context) -> Status {
    let findings = crate::doctor::examine(context.config);
    if context.json {
        context
            .screen
            .json(&Report { findings: Some(Findings::OfHost(&findings)), ..Report::default() });
    } else {
        let mut table = Table::default();
        for finding in &findings {
            let mark = if finding.ok {
                Cell::new(Tone::Good, "ok")
            } else {
                Cell::new(Tone::Bad, "FAULT")
            };
            table.row([mark, finding.check.into(), finding.message.as_str().into()]);
            if let Some(fix) = &finding.fix {
                table.row([String::new(), String::new(), format!("fix: {fix}")]);
            }
        }
        table.print(context.screen);
    }
    Status::of(findings.iter().all(|finding| finding.ok))
}
