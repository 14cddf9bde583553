//! Sharing a tensor out among the cores, and telling how far a job has come.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Error, Result};

/// Is told what fraction of a job is done, often and from any thread. It may stop the job.
pub type Progress<'a> = &'a (dyn Fn(f64) -> ControlFlow<()> + Sync);

/// The [`Progress`] that shows nothing and never stops a job.
pub const SILENT: Progress = &|_| ControlFlow::Continue(());

/// The most values that a thread takes at a time: whole blocks of every type.
const SHARE: u64 = 1 << 17;

/// One job, measured in values.
pub(crate) struct Work<'a> {
    progress: Progress<'a>,
    total: f64,
    done: AtomicU64,
}

impl<'a> Work<'a> {
    /// A job that will go through runs of these lengths.
    pub fn new(progress: Progress<'a>, lengths: impl IntoIterator<Item = u64>) -> Self {
        let total = lengths.into_iter().map(|length| length as f64).sum::<f64>().max(1.0);
        Self { progress, total, done: AtomicU64::new(0) }
    }

    /// Counts some values as done, and fails if the job is to stop.
    pub fn step(&self, len: u64) -> Result<()> {
        let done = self.done.fetch_add(len, Ordering::Relaxed);
        match (self.progress)((done as f64 / self.total).min(1.0)) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::Interrupted),
        }
    }

    /// Asks for the last time whether the job is to stop.
    pub fn finish(self) -> Result<()> {
        self.step(0)
    }

    /// Does `share` on each part of a range, and merges neighbours. The parts and the order of merging depend
    /// only on the range, so sums of floats come out the same on any machine.
    pub fn fold<T: Send>(
        &self,
        values: Range<u64>,
        share: &(impl Fn(Range<u64>) -> Result<T> + Sync),
        merge: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<T> {
        self.fold_in(1, values, share, merge)
    }

    /// Like [`Self::fold`], in parts that are multiples of `unit`.
    pub fn fold_in<T: Send>(
        &self,
        unit: u64,
        values: Range<u64>,
        share: &(impl Fn(Range<u64>) -> Result<T> + Sync),
        merge: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<T> {
        let (len, most) = (values.end - values.start, SHARE.next_multiple_of(unit));
        if len <= most {
            return self.step(len).and_then(|()| share(values));
        }
        let middle = values.start + (len / 2).next_multiple_of(most);
        let (first, second) = rayon::join(
            || self.fold_in(unit, values.start..middle, share, merge),
            || self.fold_in(unit, middle..values.end, share, merge),
        );
        Ok(merge(first?, second?))
    }

    /// Like [`Self::fold`], in parts that fit a [`Stage`](crate::source::Stage).
    pub fn fold_stages<T: Default + Send>(
        &self,
        len: u64,
        stage: impl Fn(&mut T, Range<u64>) + Sync,
        merge: impl Fn(T, T) -> T + Sync,
    ) -> Result<T> {
        let share = |values| {
            let mut result = T::default();
            crate::source::stages(values).for_each(|values| stage(&mut result, values));
            Ok(result)
        };
        self.fold(0..len, &share, &merge)
    }

    /// Does `stage` on each part of `0..len`, in no order.
    pub fn for_stages(&self, len: u64, stage: impl Fn(Range<u64>) + Sync) -> Result<()> {
        self.fold_stages(len, |(), values| stage(values), |(), ()| ())
    }
}
