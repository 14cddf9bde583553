//! A codebook as some points of a lattice, and the nearest of them to any other point.

use fearless_simd::f64x8;

use super::*;

/// The bits of a point that hold its levels, the first value's lowest. Higher ones say that it had to be moved.
const LEVELS: i32 = 0xFFFF;

/// The points of a codebook whose entries have eight values of three levels, or four of eight levels.
pub struct Lattice {
    /// Values in an entry.
    pub width: usize,
    /// For each point, its entry's index or else the start of its `neighbours`, above a byte that counts those.
    points: Vec<u32>,
    /// The entries that are tried for a point, nearest first. The last is repeated to fill a row.
    neighbours: Vec<[u16; 16]>,
}

/// Values in a codebook's terms, and where they may be.
pub struct Group<'a, S: Simd> {
    pub x: &'a [Floats<S>],
    pub weights: &'a [Floats<S>],
    /// Level `n` stands for `lowest + n * spacing`.
    pub lowest: Floats<S>,
    pub spacing: f32,
}

impl Lattice {
    /// A point's neighbours are all the entries at its `shells` least distances.
    pub fn new(codebook: &[u8], width: usize, shells: usize) -> Self {
        let mut values: Vec<i8> = codebook.iter().map(|byte| byte.cast_signed()).collect();
        values.sort_unstable();
        values.dedup();
        let level = |byte: &u8| values.partition_point(|&value| value < byte.cast_signed()) as u8;
        let columns: Vec<Vec<u8>> =
            (0..width).map(|place| codebook[place..].iter().step_by(width).map(level).collect()).collect();
        let bits = bits(width);
        let point_of =
            |entry: usize| columns.iter().rev().fold(0, |point, column| point << bits | u16::from(column[entry]));
        let entries: Vec<u16> = (0..codebook.len() / width).map(point_of).collect();

        let (mut points, mut neighbours) = (vec![0; 1 << (bits * width)], Vec::new());
        let (mut distances, mut near) = (vec![0u8; entries.len()], Vec::new());
        for (point, found) in points.iter_mut().enumerate() {
            let levels = (0..width).map(|place| (point >> (bits * place) & ((1 << bits) - 1)) as u8);
            if levels.clone().any(|level| usize::from(level) >= values.len()) {
                continue;
            }
            distances.fill(0);
            for (level, column) in levels.zip(&columns) {
                for (distance, other) in distances.iter_mut().zip(column) {
                    *distance = distance.wrapping_add(other.abs_diff(level).wrapping_mul(other.abs_diff(level)));
                }
            }
            let least_from =
                |from: u8| distances.iter().fold(u8::MAX, |least, it| least.min(it.wrapping_sub(from))) + from;
            if least_from(0) == 0 {
                *found = (distances.iter().take_while(|&&distance| distance > 0).count() as u32) << 8;
                continue;
            }
            let furthest = (0..shells).fold(0, |inner, _| least_from(inner + 1));
            near.clear();
            near.extend((0..entries.len()).filter(|&entry| distances[entry] <= furthest));
            near.sort_by_key(|&entry| distances[entry]);
            *found = (neighbours.len() << 8 | near.len().div_ceil(16)) as u32;
            neighbours.extend(near.chunks(16).map(|row| std::array::from_fn(|at| entries[row[at.min(row.len() - 1)]])));
        }
        Self { width, points, neighbours }
    }

    /// Bits of a point for each value.
    pub fn bits(&self) -> u32 {
        bits(self.width) as u32
    }

    /// The level of one of a point's values.
    #[inline(always)]
    pub fn level<S: Simd>(&self, point: Ints<S>, place: usize) -> Ints<S> {
        (point >> (self.bits() * place as u32)) & ((1 << self.bits()) - 1)
    }

    /// The index of a point that is in the codebook.
    #[inline(always)]
    pub fn index<S: Simd>(&self, point: Ints<S>) -> Ints<S> {
        Ints::from_fn(point.simd, |lane| (self.points[(point[lane] & LEVELS) as usize] >> 8).cast_signed())
    }

    /// Moves the points of the `wanted` lanes into the codebook, each to the neighbour that has the least weighted
    /// error at its scale. A block is refused if the errors overflow.
    #[inline(always)]
    pub fn snap<S: Simd>(
        &self,
        batch: &Batch<S>,
        group: &Group<S>,
        wanted: Mask<S>,
        scales: &[Floats<S>],
        points: &mut [Ints<S>],
    ) {
        let snap = if self.width == 8 { Self::snap_as::<S, 8, 4> } else { Self::snap_as::<S, 4, 8> };
        batch
            .refusals
            .require(!Mask::from_bitmask(batch.simd, snap(self, group, wanted.to_bitmask() as u32, scales, points)));
    }

    /// Here a lane is a neighbour, not a block. Gives a bit for each block that failed.
    #[inline(never)]
    fn snap_as<S: Simd, const WIDTH: usize, const STEPS: usize>(
        &self,
        group: &Group<S>,
        wanted: u32,
        scales: &[Floats<S>],
        points: &mut [Ints<S>],
    ) -> u64 {
        let simd = group.lowest.simd;
        vectorized!(simd, {
            let (x, weights, mut failed) = (&group.x[..WIDTH], &group.weights[..WIDTH], 0);
            let steps = Floats::from_fn(simd, |at| (at % STEPS) as f32) * group.spacing;
            for block in set_bits(wanted) {
                // Every level of every value, in two rows.
                let (block, mut rows) = (block % LANES, [(steps, steps); 2]);
                for (row, (all_x, all_weights)) in rows.iter_mut().enumerate() {
                    *all_x = Floats::from_fn(simd, |at| x[(16 * row + at) / STEPS][block]);
                    *all_weights = Floats::from_fn(simd, |at| weights[(16 * row + at) / STEPS][block]);
                }
                let levels = steps + group.lowest[block];
                for (point, scale) in points.iter_mut().zip(scales) {
                    let found = self.points[point[block] as usize] as usize;
                    if found & 0xFF == 0 {
                        continue;
                    }
                    let mut terms = [steps; 2];
                    for (terms, (x, weights)) in terms.iter_mut().zip(rows) {
                        let miss = levels * scale[block] - x;
                        *terms = weights * miss * miss;
                    }
                    let best = least_error::<S, STEPS>(
                        simd,
                        in_memory(&terms),
                        &self.neighbours[found >> 8..][..found & 0xFF],
                    );
                    failed |= u64::from(best == 0) << block;
                    point[block] = best;
                }
            }
            failed
        })
    }
}

/// Where a point had to be moved into the codebook.
#[inline(always)]
pub fn was_moved<S: Simd>(point: Ints<S>) -> Mask<S> {
    point.simd_gt(LEVELS)
}

const fn bits(width: usize) -> usize {
    if width == 8 { 2 } else { 3 }
}

/// The first neighbour with the least sum of the terms that its levels pick, marked as moved; 0 if no sum is finite.
#[inline(always)]
fn least_error<S: Simd, const STEPS: usize>(simd: S, terms: &[Floats<S>; 2], neighbours: &[[u16; 16]]) -> i32 {
    let (mut least, mut best) = (all(simd, f32::MAX), Ints::splat(simd, 0));
    let mut turns = Ints::from_fn(simd, |at| (1 + at as i32) << 16);
    for row in neighbours {
        let (first, second) = u16x16::load_array(simd, *row).widen();
        let points: Ints<S> = first.combine(second).bitcast();
        let mut error = all(simd, -0.0);
        for place in 0..32 / STEPS {
            let terms = &terms[place * STEPS / 16].as_chunks::<STEPS>().0[place % (16 / STEPS)];
            error += pick(terms, points >> (place as u32 * STEPS.ilog2()));
        }
        (best, least) = (error.simd_lt(least).select(turns | points, best), error.at_most(least));
        turns += 16 << 16;
    }
    // With the error above the turn, the pairs are in the order of the doubles that have their bits.
    let (first, second) = best.interleave(least.bitcast::<Ints<S>>());
    first.bitcast::<f64x8<S>>().min(second.bitcast::<f64x8<S>>()).reduce_min().to_bits() as i32
}
