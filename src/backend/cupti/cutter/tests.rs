//! The cutter against simulated devices, and against a stream that a real one gave.

use super::*;
use crate::model::counter::Value;
use proptest::prelude::*;

const INTERVAL: i64 = 72_000;

/// A kernel's true time on the stream's clock, and how many instructions it ran.
type Kernel = (Range<i64>, u64);

/// Kernels one after the other, from their gaps and lengths. The first has room on both sides.
fn timeline(shapes: &[(i64, i64, u64)]) -> Vec<Kernel> {
    let mut time = 0;
    let place = |(index, &(gap, length, count)): (usize, &(i64, i64, u64))| {
        let start = time + if index < 4 { 750_000 } else { gap };
        time = start + length;
        (start..time, count)
    };
    shapes.iter().enumerate().map(place).collect()
}

fn sample_of(kernels: &[Kernel], start: i64) -> Sample {
    let span = start..start + INTERVAL;
    let done_by = |(time, count): &Kernel, at: i64| {
        (u128::from(*count) * (at.clamp(time.start, time.end) - time.start) as u128
            / (time.end - time.start) as u128) as u64
    };
    Sample {
        start,
        end: span.end,
        busy: kernels.iter().map(|(time, _)| overlap(time, &span)).sum::<i64>().min(INTERVAL),
        dispatches: kernels.iter().filter(|(time, _)| span.contains(&time.start)).count() as u64,
        terms: Terms(vec![Value::Count(
            kernels.iter().map(|kernel| done_by(kernel, span.end) - done_by(kernel, start)).sum(),
        )]),
    }
}

/// Feeds samples and commands in the order of time, as the pacer does. The device's clock is `offset`
/// behind, and host times say so only to within 150 µs, off by `bias`.
fn cut_some(
    kernels: &[Kernel],
    known: usize,
    is_launch: fn(&usize) -> bool,
    (offset, bias): (i64, i64),
    hole: Range<i64>,
) -> (Vec<Cut>, usize) {
    let mut cutter = Cutter::new(0, 0);
    let mut by_end: Vec<(usize, &Kernel)> = kernels[..known].iter().enumerate().collect();
    by_end.sort_by_key(|(_, (time, _))| std::cmp::Reverse(time.end));
    let (mut cuts, mut most_samples) = (Vec::new(), 0);
    let last_end = kernels.iter().map(|(time, _)| time.end).max().unwrap();
    for start in (0..last_end + 20 * INTERVAL).step_by(INTERVAL as usize) {
        let now = start + INTERVAL;
        if hole.contains(&start) {
            cutter.lose_until(now, Error::lost("overflow"));
        } else {
            cutter.sample(sample_of(kernels, start));
        }
        while let Some((index, (time, _))) = by_end.pop_if(|(_, (time, _))| time.end <= now) {
            let command = Command {
                stamps: time.start - offset - 3000..time.end - offset,
                launch: Some(index).filter(is_launch),
            };
            cutter.command(command, offset + bias - 150_000..=offset + bias + 150_000);
        }
        let settled = by_end.iter().map(|(_, (time, _))| time.start).min().unwrap_or(now).min(now) - 150_000;
        cuts.extend(std::iter::from_fn(|| cutter.next(settled)));
        cutter.trim(settled, now - 150_000);
        most_samples = most_samples.max(cutter.samples.len());
    }
    cuts.sort_by_key(|&(index, _)| index);
    assert_eq!(cuts.len(), (0..known).filter(is_launch).count());
    (cuts.into_iter().map(|(_, cut)| cut).collect(), most_samples)
}

fn cut_all(kernels: &[Kernel], known: usize, clocks: (i64, i64), hole: Range<i64>) -> (Vec<Cut>, usize) {
    cut_some(kernels, known, |_| true, clocks, hole)
}

fn count_and_status(cut: &Cut) -> (u64, Status) {
    match &cut.sums {
        Ok((Terms(terms), status)) => match terms[0] {
            Value::Count(count) => (count, *status),
            Value::Real(_) => panic!("a count became a float"),
        },
        Err(_) => (0, Status::Lost),
    }
}

fn shapes(gaps: Range<i64>) -> impl Strategy<Value = Vec<(i64, i64, u64)>> {
    prop::collection::vec((gaps, prop_oneof![1_000..8_000i64, 8_000..400_000i64], 1..1u64 << 56), 5..40)
}

fn clocks() -> impl Strategy<Value = (i64, i64)> {
    (-1i64 << 50..1i64 << 50, -140_000..140_000i64)
}

proptest! {
    #[test]
    fn launches_more_than_a_sample_apart_are_exact(shapes in shapes(INTERVAL + 3001..2 * INTERVAL), clocks in clocks()) {
        let kernels = timeline(&shapes);
        for (cut, (_, count)) in cut_all(&kernels, kernels.len(), clocks, 0..0).0.iter().zip(&kernels) {
            prop_assert_eq!(count_and_status(cut), (*count, Status::Exact));
        }
    }

    #[test]
    fn totals_are_exact_at_any_spacing_and_exact_is_never_wrong(shapes in shapes(-900..2 * INTERVAL), clocks in clocks()) {
        let kernels = timeline(&shapes);
        let cuts: Vec<_> = cut_all(&kernels, kernels.len(), clocks, 0..0).0.iter().map(count_and_status).collect();
        prop_assert_eq!(cuts.iter().map(|cut| cut.0).sum::<u64>(), kernels.iter().map(|kernel| kernel.1).sum::<u64>());
        for ((count, status), (_, truth)) in cuts.iter().zip(&kernels) {
            prop_assert!(*status != Status::Lost && (*status != Status::Exact || count == truth));
        }
    }

    #[test]
    fn a_transfer_that_runs_as_a_kernel_is_in_no_exact_count(shapes in shapes(INTERVAL + 3001..3 * INTERVAL), clocks in clocks()) {
        let kernels = timeline(&shapes);
        let is_launch = |index: &usize| *index < 4 || index % 2 == 1;
        let launches = (0..kernels.len()).filter(is_launch);
        for (cut, index) in cut_some(&kernels, kernels.len(), is_launch, clocks, 0..0).0.iter().zip(launches) {
            let (count, status) = count_and_status(cut);
            prop_assert!(status != Status::Exact || count == kernels[index].1);
            prop_assert!(status == Status::Exact || shapes[index].0 <= 2 * INTERVAL + 30_000);
        }
    }

    #[test]
    fn a_hole_loses_the_launches_in_it_and_no_distant_ones(
        shapes in shapes(INTERVAL + 3001..2 * INTERVAL), clocks in clocks(), first in 50..100i64, length in 1..10i64,
    ) {
        let (kernels, hole) = (timeline(&shapes), first * INTERVAL..(first + length) * INTERVAL);
        let near = hole.start - 3 * INTERVAL..hole.end + 3 * INTERVAL;
        let mut previous = Status::Exact;
        for (cut, (time, count)) in cut_all(&kernels, kernels.len(), clocks, hole.clone()).0.iter().zip(&kernels) {
            match count_and_status(cut) {
                (_, Status::Lost) => prop_assert!(overlap(time, &near) > 0),
                (value, Status::Exact) => prop_assert_eq!((value, overlap(time, &hole)), (*count, 0)),
                (_, status) => prop_assert!(overlap(time, &near) > 0 || previous != Status::Exact, "{status:?}"),
            }
            previous = count_and_status(cut).1;
        }
    }
}

#[test]
fn concurrent_kernels_are_overlapped_and_add_up() {
    let kernels = [(800_000..1_500_000, 1000), (1_000_000..1_200_000, 77)];
    let cuts: Vec<_> = cut_all(&kernels, 2, (5, 0), 0..0).0.iter().map(count_and_status).collect();
    assert_eq!((cuts[0].1, cuts[1].1, cuts[0].0 + cuts[1].0), (Status::Overlapped, Status::Overlapped, 1077));
}

#[test]
fn a_kernel_that_we_were_not_told_of_spoils_exactness() {
    let kernels = [(800_000..1_500_000, 1000), (1_000_000..1_010_000, 77)];
    assert_eq!(count_and_status(&cut_all(&kernels, 1, (5, 0), 0..0).0[0]), (1077, Status::Overlapped));
}

#[test]
fn short_launches_after_a_hole_never_get_a_neighbours_sample() {
    let hole = 58 * INTERVAL..60 * INTERVAL;
    for shift in (-INTERVAL..INTERVAL).step_by(2000) {
        for bias in [-140_000, 0, 140_000] {
            let mut kernels = timeline(&[(0, 253_243, 1), (0, 6032, 1), (0, 2301, 1), (0, 3046, 1)]);
            let starts = (0..5).map(|index| hole.end + shift + index * 76_001);
            kernels.extend(starts.map(|start| (start..start + 1000, start as u64)));
            let cuts = cut_all(&kernels, kernels.len(), (0, bias), hole.clone()).0;
            assert!(shift > 0 || cuts[4].sums.is_err());
            for ((count, status), (_, truth)) in cuts.iter().map(count_and_status).zip(&kernels) {
                assert!(status != Status::Exact || count == *truth, "{shift} ns after the hole");
            }
        }
    }
}

#[test]
fn a_ten_second_kernel_takes_bounded_memory() {
    let kernels = timeline(&[(0, 5_000, 3), (0, 10_000_000_000, u64::MAX / 2), (0, 5_000, 4)]);
    let (cuts, most_samples) = cut_all(&kernels, 3, (123_456, 0), 0..0);
    assert!(most_samples <= MERGE_ABOVE + 1);
    assert_eq!(
        cuts.iter().map(count_and_status).collect::<Vec<_>>(),
        [3, u64::MAX / 2, 4].map(|count| (count, Status::Exact))
    );
}

#[test]
fn a_stream_from_a_real_gpu_gives_every_launch_its_exact_counts() {
    use crate::backend::cupti::{rule::Merge, terms::Recipe};
    let recorded = include_str!("../../../../ctest/nvidia/h200_stream.txt");
    let lines = |kind: &'static str| {
        recorded.lines().filter_map(move |line| Some(line.strip_prefix(kind)?.split(' ').collect::<Vec<_>>()))
    };
    let whole = |word: &str| word.parse::<i64>().unwrap();
    let offset = whole(lines("offset ").next().unwrap()[0]);
    let recipe =
        Recipe::for_stream([("instructions", &Merge::Count.into()), ("groups", &Merge::Count.into())]);

    let mut cutter = Cutter::new(0, 0);
    for words in lines("sample ") {
        let values: Vec<f64> = words[2..].iter().map(|word| word.parse().unwrap()).collect();
        cutter.sample(recipe.sample(whole(words[0]), whole(words[1]), &values));
    }
    for words in lines("command ") {
        let command = Command { stamps: whole(words[0])..whole(words[1]), launch: Some(()) };
        cutter.command(command, offset - 150_000..=offset + 150_000);
    }
    let counts = |(_, cut): ((), Cut)| cut.sums.map(|(Terms(terms), status)| (terms[0], terms[1], status));
    let cuts: Vec<_> = std::iter::from_fn(|| cutter.next(i64::MAX)).map(counts).collect();
    assert_eq!(cuts, vec![Ok((Value::Count(71_222_976), Value::Count(7128), Status::Exact)); 48]);
}

/// From a free-running H100. The second kernel's sample is left behind, within the third's reach.
#[test]
fn a_sample_that_close_neighbours_leave_behind_makes_no_false_count() {
    let mut cutter = Cutter::new(0, 0);
    for (index, (dispatches, groups)) in (5..).zip([(0, 0), (1, 14), (1, 15), (1, 16), (1, 150), (1, 4)]) {
        let (start, terms) = (index * 40_000, Terms(vec![Value::Count(groups)]));
        cutter.sample(Sample { start, end: start + 40_000, busy: 1_800, dispatches, terms });
    }
    cutter.sample(Sample { start: 600_000, end: 640_000, busy: 0, dispatches: 0, terms: Terms::default() });
    for (stamps, groups) in [
        (241_792..249_504, Some(14)),
        (278_784..288_960, Some(15)),
        (329_024..336_416, Some(16)),
        (379_648..386_144, None),
        (415_904..424_576, Some(4)),
    ] {
        cutter.command(Command { stamps, launch: groups }, -12_000..=-1_000);
    }
    let cuts = Vec::from_iter(std::iter::from_fn(|| cutter.next(i64::MAX)));
    assert_eq!(cuts.len(), 4);
    for (groups, cut) in cuts {
        let (Terms(terms), status) = cut.sums.unwrap();
        assert!(status != Status::Exact || terms[0] == Value::Count(groups), "{terms:?} for {groups}");
    }
}
