//! Reasons and problems in JSON.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Rule, Verdict, text};

/// What one rule found.
#[derive(Serialize, JsonSchema)]
pub(super) struct Reason<'a> {
    /// The rule.
    rule: Rule,
    /// The best verdict that this finding allows.
    verdict: Verdict,
    /// The values on both sides.
    message: &'a str,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    fix: Option<&'a str>,
}

impl<'a> From<&'a crate::Reason> for Reason<'a> {
    fn from(own: &'a crate::Reason) -> Self {
        Self {
            rule: own.rule,
            verdict: own.verdict,
            message: &own.message,
            fix: own.fix.as_deref(),
        }
    }
}

/// Something wrong with one file or folder.
#[derive(Serialize, JsonSchema)]
pub(super) struct Problem<'a> {
    /// The file or folder; empty where no file is at fault.
    #[serde(serialize_with = "text::serialize_path")]
    path: &'a Path,
    /// The cause.
    message: &'a str,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    fix: Option<&'a str>,
}

impl<'a> From<&'a crate::Problem> for Problem<'a> {
    fn from(own: &'a crate::Problem) -> Self {
        Self { path: &own.path, message: &own.message, fix: own.fix.as_deref() }
    }
}
