//! When to renew, when to ask about it, and when to try again.

use std::time::Duration;

use jiff::Timestamp;

use super::authority::Window;
use crate::store::certificate::Term;

const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);

/// Without advice, a certificate is renewed with a third of its life left.
pub fn term(starts_at: Timestamp, expires_at: Timestamp, issued_at: Timestamp) -> Term {
    let term = Term { issued_at, expires_at, renew_at: expires_at - expires_at.duration_since(starts_at) / 3 };
    Term { renew_at: within_reason(term, term.renew_at), ..term }
}

/// A moment in the window. It is the same for each answer, as drawing again and again would favour early ones.
pub fn advised(term: Term, window: &Window) -> Timestamp {
    if window.end <= window.start {
        return term.renew_at;
    }
    let share = f64::from(term.issued_at.subsec_microsecond()) / 1e6;
    within_reason(term, window.start + window.end.duration_since(window.start).mul_f64(share))
}

/// No advice may let a certificate expire, or have it ordered in a loop.
fn within_reason(term: Term, moment: Timestamp) -> Timestamp {
    let life = Duration::try_from(term.expires_at.duration_since(term.issued_at)).unwrap_or_default();
    moment.min(term.expires_at - life / 10).max(term.issued_at + HOUR.min(life / 3))
}

/// How long advice stands, given its `Retry-After`.
pub fn next_advice(asked: Option<Duration>) -> Duration {
    asked.unwrap_or(6 * HOUR).clamp(MINUTE, 24 * HOUR)
}

/// `count` is 1 for the first.
pub fn after_outage(count: i32) -> Duration {
    grown(Duration::from_secs(5), 2, count).min(30 * MINUTE)
}

/// Let's Encrypt allows five failed validations of a name in an hour.
pub fn after_refusal(count: i32) -> Duration {
    grown(MINUTE, 4, count).min(6 * HOUR)
}

fn grown(first: Duration, factor: u32, count: i32) -> Duration {
    first.saturating_mul(factor.saturating_pow(count.unsigned_abs().saturating_sub(1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(number: i64) -> Timestamp {
        Timestamp::from_second(number * 86_400).unwrap()
    }

    #[test]
    fn advice_moves_a_renewal_but_never_past_expiry_or_into_a_loop() {
        let issued = term(day(10), day(100), day(10) + Duration::from_millis(500));
        assert_eq!(issued.renew_at, day(70));
        let advise = |start, end| advised(issued, &Window { start: day(start), end: day(end) });
        assert_eq!(advise(40, 42), day(41));
        assert_eq!(advise(0, 1), issued.issued_at + HOUR);
        assert!((day(91)..day(92)).contains(&advise(200, 201)));
        assert_eq!(advise(42, 40), day(70));
    }

    #[test]
    fn pauses_grow_to_a_cap_and_allow_under_five_refusals_an_hour() {
        assert!((1..=4).map(after_refusal).sum::<Duration>() > HOUR);
        assert_eq!([1, 2, 3, i32::MAX].map(|count| after_outage(count).as_secs()), [5, 10, 20, 1800]);
        assert_eq!(after_refusal(i32::MAX), 6 * HOUR);
    }
}
