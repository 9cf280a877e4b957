//! Lengths of time, as people write them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

/// Reads a number of seconds, or a time with units such as `90s`, `10m` or `1h30m`.
///
/// # Errors
/// The message says what to write.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let with_units = || {
        let span: Span = text.trim().parse().ok()?;
        span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
    };
    let duration = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => with_units(),
    };
    duration.ok_or("give a number of seconds, or a time such as 90s, 10m, 2h or 1d")
}

/// Writes a time in whole seconds, in the form that [`parse_duration`] reads.
pub fn duration(duration: Duration) -> String {
    let mut seconds = duration.as_secs();
    if seconds == 0 {
        return format!("{}s", duration.as_secs_f32());
    }
    let mut text = String::new();
    for (length, unit) in [(86_400, 'd'), (3600, 'h'), (60, 'm'), (1, 's')] {
        if seconds >= length {
            text += &format!("{}{unit}", seconds / length);
            seconds %= length;
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_with_or_without_units() {
        let times = [("90", 90.0), ("0.5", 0.5), ("90s", 90.0), ("10m", 600.0), ("10 min", 600.0)];
        for (text, seconds) in times.into_iter().chain([("1.5h", 5400.0), ("2d", 172_800.0)]) {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs_f64(seconds)), "{text}");
        }
        for text in ["", "m", "-1", "-5m", "5m ago", "1mo", "10x", "NaN", "inf", "1e99"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn what_is_written_reads_back() {
        for seconds in [0, 59, 60, 3661, 90_000] {
            let time = Duration::from_secs(seconds);
            assert_eq!(parse_duration(&duration(time)), Ok(time));
        }
        assert_eq!(duration(Duration::from_secs(3661)), "1h1m1s");
    }
}
