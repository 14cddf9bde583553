//! Counts and lists in English.

use std::fmt::Display;

use itertools::Itertools;

/// Such as `1 trial` and `1,024 trials`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", thousands(count as u64), if count == 1 { "" } else { "s" })
}

pub fn thousands(count: u64) -> String {
    count.to_string().as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",")
}

/// Such as `a, b and c`.
pub fn listed(items: impl IntoIterator<Item = impl Display>, conjunction: &str) -> String {
    let mut items = items.into_iter().collect_vec();
    let last = items.pop().map(|last| last.to_string()).unwrap_or_default();
    if items.is_empty() { last } else { format!("{} {conjunction} {last}", items.iter().format(", ")) }
}

/// The first few of a list, and how many more there are.
pub fn some_of(items: impl IntoIterator<Item = impl Display>, shown: usize) -> String {
    let mut items = items.into_iter();
    let first = items.by_ref().take(shown).join(", ");
    match items.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// Rising numbers as runs, such as `0 to 15`.
pub fn runs(numbers: impl IntoIterator<Item = usize>) -> Vec<String> {
    let join = |run: (usize, usize), next: (usize, usize)| match run.1 + 1 == next.0 {
        true => Ok((run.0, next.1)),
        false => Err((run, next)),
    };
    let runs = numbers.into_iter().map(|number| (number, number)).coalesce(join);
    runs.map(|(first, last)| if first == last { first.to_string() } else { format!("{first} to {last}") }).collect()
}

/// Such as `2 bytes early`.
pub fn distance(bytes: isize) -> String {
    format!("{} {}", counted(bytes.unsigned_abs(), "byte"), if bytes < 0 { "early" } else { "late" })
}
