//! How a set's events are split into groups, and where their numbers lie in a snapshot.

use super::cores::{Home, Piece};
use super::tally::{Count, Tally};
use crate::model::names::Modifiers;
use crate::sys::perf::{Encoding, GROUP_HEADER_WORDS, MEMBER_WORDS};

/// Pieces that the kernel runs together.
pub struct PlannedGroup {
    pub home: Home,
    pub encodings: Vec<Encoding>,
    /// For each, the event that it was first wanted for.
    pub events: Vec<usize>,
    /// Whether the first is there because others need it as their leader.
    pub is_led: bool,
    /// Whether it was made for a [`Bundle`], and so takes no other piece.
    pub is_bundle: bool,
}

/// Events that get a group to themselves: those in one pair of braces, or one that is pinned or exclusive.
pub struct Bundle {
    pub events: Vec<usize>,
    /// The modifiers `D` and `e`.
    pub placement: Modifiers,
}

/// An event, one of its pieces, and that piece's group and place in the group.
type Seat = (usize, Piece, (usize, usize));

/// Where one piece's numbers lie among a thread's words.
#[derive(Clone, Copy)]
struct Place {
    header: usize,
    value: usize,
    is_witness: bool,
}

/// The groups that each thread gets. A snapshot holds each thread's group reads in turn.
pub struct Layout {
    pub groups: Vec<PlannedGroup>,
    pub words_per_thread: usize,
    /// For each event, its pieces.
    places: Vec<Vec<Place>>,
    is_one_group: bool,
}

impl Layout {
    /// Gives the `bundles` their groups, and fills each other group for as long as its pieces `fit` on their PMU.
    ///
    /// Software events get their own group, so that they stay exact while the others are multiplexed.
    pub fn plan(events: &[Vec<Piece>], bundles: &[Bundle], fit: impl Fn(Home, &[Encoding]) -> bool) -> Self {
        let mut groups: Vec<PlannedGroup> = Vec::new();
        let mut seated =
            Vec::from_iter(bundles.iter().flat_map(|bundle| seat_bundle(&mut groups, events, bundle)));
        // Those that need a leader start their groups first, so that the others can join them.
        let mut events_in_turn = Vec::from_iter(events.iter().enumerate());
        events_in_turn.retain(|(event, _)| bundles.iter().all(|bundle| !bundle.events.contains(event)));
        events_in_turn.sort_by_key(|(_, pieces)| pieces.iter().all(|piece| piece.leader.is_none()));
        for (event, pieces) in events_in_turn {
            for &piece in pieces {
                let shared = seated.iter().find(|(_, other, _)| piece.is_witness && *other == piece);
                let seat = shared.map_or_else(|| seat(&mut groups, event, piece, &fit), |&(.., seat)| seat);
                seated.push((event, piece, seat));
            }
        }
        let words = |groups: &[PlannedGroup]| {
            groups.iter().map(|group| GROUP_HEADER_WORDS + MEMBER_WORDS * group.events.len()).sum()
        };
        let mut places = vec![Vec::new(); events.len()];
        for (event, Piece { is_witness, .. }, (group, member)) in seated {
            let header = words(&groups[..group]);
            places[event].push(Place {
                header,
                value: header + GROUP_HEADER_WORDS + MEMBER_WORDS * member,
                is_witness,
            });
        }
        let is_one_group = matches!(&groups[..], [group] if !group.is_led && group.events.iter().copied().eq(0..events.len()));
        Self { words_per_thread: words(&groups), groups, places, is_one_group }
    }

    /// Whether there is one group, which holds the events in their order and nothing else.
    pub fn is_one_group(&self) -> bool {
        self.is_one_group
    }

    /// What `event` counted between two snapshots.
    pub fn count(&self, event: usize, before: &[u64], after: &[u64]) -> Count {
        let mut tally = Tally::default();
        for (before, after) in before.chunks(self.words_per_thread).zip(after.chunks(self.words_per_thread)) {
            let (count, enabled_ns, running_ns) = match &self.places[event][..] {
                [place] => place.change(before, after),
                places => over_kinds_of_core(places, before, after),
            };
            tally.add(count, enabled_ns, running_ns);
        }
        tally.total()
    }
}

/// Adds a group for `bundle`, or one on each kind of core. A piece that is no core's joins each of those, since each
/// runs only while the thread is on its kind.
fn seat_bundle(groups: &mut Vec<PlannedGroup>, events: &[Vec<Piece>], bundle: &Bundle) -> Vec<Seat> {
    let pieces =
        || bundle.events.iter().flat_map(|&event| events[event].iter().map(move |&piece| (event, piece)));
    let mut homes = Vec::from_iter(pieces().map(|(_, piece)| piece.home));
    homes.sort_unstable();
    homes.dedup();
    homes.drain(..homes.iter().position(|home| home.is_core()).unwrap_or(homes.len().saturating_sub(1)));
    let mut seats = Vec::new();
    for home in homes {
        let own = || pieces().filter(|(_, piece)| piece.home == home || !piece.home.is_core());
        let leader = own().find_map(|(event, piece)| Some((piece.leader?, event)));
        let (mut encodings, mut events): (Vec<_>, Vec<_>) = leader.into_iter().unzip();
        for (event, piece) in own() {
            let is_shared = piece.is_witness || piece.leader.is_some();
            let shared = encodings.iter().position(|&other| is_shared && other == piece.encoding);
            seats.push((event, piece, (groups.len(), shared.unwrap_or(encodings.len()))));
            if shared.is_none() {
                encodings.push(piece.encoding);
                events.push(event);
            }
        }
        (encodings[0].pinned, encodings[0].exclusive) =
            (bundle.placement.has('D'), bundle.placement.has('e'));
        groups.push(PlannedGroup { home, encodings, events, is_led: leader.is_some(), is_bundle: true });
    }
    seats
}

/// Adds `piece` to the last group that suits it, or to a new one. Gives the group and the place in it.
fn seat(
    groups: &mut Vec<PlannedGroup>,
    event: usize,
    piece: Piece,
    fit: impl Fn(Home, &[Encoding]) -> bool,
) -> (usize, usize) {
    let Piece { encoding, home, leader, .. } = piece;
    let suits = |group: &PlannedGroup| {
        !group.is_bundle && group.home == home && leader.is_none_or(|leader| group.encodings[0] == leader)
    };
    if let Some(index) = groups.iter().rposition(suits) {
        let group = &mut groups[index];
        // The leader and each metric have one register, so a group cannot hold any of them twice.
        if let Some(member) = leader.and(group.encodings.iter().position(|&other| other == encoding)) {
            return (index, member);
        }
        if home == Home::Software || fit(home, &[&group.encodings[..], &[encoding]].concat()) {
            group.encodings.push(encoding);
            group.events.push(event);
            return (index, group.events.len() - 1);
        }
    }
    let encodings = piece.smallest_group();
    let members = encodings.len();
    groups.push(PlannedGroup {
        home,
        encodings,
        events: vec![event; members],
        is_led: leader.is_some(),
        is_bundle: false,
    });
    (groups.len() - 1, members - 1)
}

impl Place {
    /// The count, the time enabled and the time running.
    fn change(self, before: &[u64], after: &[u64]) -> (u64, u64, u64) {
        // The kernel's counts are 64 bits wide, whatever the register's width.
        let change = |word: usize| after[word].wrapping_sub(before[word]);
        let (enabled, running) = (change(self.header + 1), change(self.header + 2));
        // Times from user space may be a little ahead of the kernel's. Their difference is exact.
        let not_negative = |time: u64| (time as i64).max(0) as u64;
        let waiting = not_negative(enabled.wrapping_sub(running));
        (change(self.value), not_negative(running) + waiting, not_negative(running))
    }
}

/// Each piece is enabled all the time but runs only on its own kind of core. So the event was
/// multiplexed only if their running times together fall short.
fn over_kinds_of_core(places: &[Place], before: &[u64], after: &[u64]) -> (u64, u64, u64) {
    /// The pieces are read one after another, so their windows differ by about this much at most.
    const SKEW_NS: u64 = 20_000;
    let (mut count, mut enabled_ns, mut running_ns, mut elsewhere_ns) = (0u64, u64::MAX, 0, 0);
    for place in places {
        let (counted, enabled, running) = place.change(before, after);
        enabled_ns = enabled_ns.min(enabled);
        if place.is_witness {
            elsewhere_ns += running;
        } else {
            count = count.saturating_add(counted);
            running_ns += running;
        }
    }
    let missing_ns = enabled_ns.saturating_sub(running_ns + elsewhere_ns);
    let is_skew = missing_ns <= SKEW_NS.min(enabled_ns / 100);
    (count, running_ns + if is_skew { 0 } else { missing_ns }, running_ns)
}

#[cfg(test)]
mod tests {
    use super::super::pmu::Pmus;
    use super::super::{cores, fixtures};
    use super::*;

    fn pieces(names: &[&str], pmus: &Pmus) -> Vec<Vec<Piece>> {
        names
            .iter()
            .map(|name| cores::pieces_on(&fixtures::event(name, pmus).unwrap(), pmus).unwrap())
            .collect()
    }

    /// On the hybrid fixture, with two registers on each kind of core.
    fn plan(names: &[&str]) -> Layout {
        Layout::plan(&pieces(names, &fixtures::intel_hybrid().1), &[], |_, encodings| encodings.len() <= 2)
    }

    /// One event over 10 ms. Each kind of core gives its running time in µs and its count.
    fn count(name: &str, small: (u64, u64), large: (u64, u64)) -> Count {
        let after = [small, large].map(|(running, count)| [1, 10_000_000, running * 1000, count, 0]).concat();
        plan(&[name]).count(0, &[0; 10], &after)
    }

    #[test]
    fn a_group_stays_on_one_pmu_and_witnesses_are_shared() {
        let layout = plan(&["cpu_core/event=1/", "faults", "cpu_core/event=2/", "cycles", "task-clock"]);
        let groups: Vec<_> = layout.groups.iter().map(|group| (group.home, &group.events[..])).collect();
        let (small, large) = (Home::SomeCores(10), Home::SomeCores(4));
        assert_eq!(
            groups,
            [(small, &[0, 3][..]), (large, &[0, 2]), (Home::Software, &[1, 4]), (large, &[3])]
        );
    }

    #[test]
    fn top_down_events_follow_slots_and_each_gets_its_own_count() {
        let (_folder, pmus) = fixtures::top_down();
        let plan = |names: &[&str]| Layout::plan(&pieces(names, &pmus), &[], |_, _| true);
        let configs = |layout: &Layout| {
            let of =
                |group: &PlannedGroup| Vec::from_iter(group.encodings.iter().map(|member| member.config[0]));
            Vec::from_iter(layout.groups.iter().map(of))
        };
        let layout =
            plan(&["instructions", "topdown-be-bound", "slots", "topdown-retiring", "topdown-be-bound"]);
        assert_eq!(configs(&layout), [[0x400, 0x8300, 0x8000, 1]]);
        let after = [4, 9, 9, 1000, 0, 300, 0, 500, 0, 77, 0];
        let counts = Vec::from_iter((0..5).map(|event| layout.count(event, &[0; 11], &after)));
        assert_eq!(counts, [77, 300, 1000, 500, 300].map(Count::Exact));
        assert!(!layout.is_one_group() && plan(&["cycles", "instructions"]).is_one_group());

        let modes = plan(&["topdown-retiring", "topdown-retiring:k"]);
        assert_eq!(configs(&modes), [[0x400, 0x8000]; 2]);
        assert!(modes.groups[0].encodings[0].exclude_kernel && modes.groups[1].encodings[0].exclude_user);
    }

    #[test]
    fn a_bundle_has_its_own_group_on_each_kind_of_core_with_its_software_events() {
        let pieces = pieces(&["cs", "faults", "cycles", "instructions"], &fixtures::intel_hybrid().1);
        let bundle = Bundle { events: vec![1, 2], placement: Modifiers::of("D") };
        let layout = Layout::plan(&pieces, &[bundle], |_, _| true);
        let pinned = |group: &PlannedGroup| group.encodings.iter().rposition(|member| member.pinned);
        let groups = Vec::from_iter(layout.groups.iter().map(|group| (&group.events[..], pinned(group))));
        assert_eq!(
            groups,
            [(&[1, 2][..], Some(0)), (&[1, 2], Some(0)), (&[0], None), (&[3], None), (&[3], None)]
        );
        let mut after = vec![0; layout.words_per_thread];
        after[..14].copy_from_slice(&[2, 100, 30, 5, 0, 50, 0, 2, 100, 70, 6, 0, 60, 0]);
        let count = |event| layout.count(event, &vec![0; after.len()], &after);
        assert_eq!([count(1), count(2)], [11, 110].map(Count::Exact));
    }

    #[test]
    fn a_bundle_of_top_down_events_is_led_by_slots() {
        let pieces = pieces(&["topdown-retiring", "slots"], &fixtures::top_down().1);
        let bundle = Bundle { events: vec![0, 1], placement: Modifiers::default() };
        let layout = Layout::plan(&pieces, &[bundle], |_, _| true);
        let counts = [0, 1].map(|event| layout.count(event, &[0; 7], &[2, 9, 9, 1000, 0, 300, 0]));
        assert_eq!((layout.groups[0].encodings[0].config[0], counts), (0x400, [300, 1000].map(Count::Exact)));
    }

    #[test]
    fn only_the_kind_of_core_that_has_slots_needs_it() {
        let leaders = |name| Vec::from_iter(plan(&[name]).groups.iter().map(|group| group.is_led));
        assert_eq!(leaders("cpu_core/topdown-retiring/"), [false, true]);
        assert_eq!(leaders("cpu_atom/topdown-retiring/"), [false, false]);
    }

    #[test]
    fn time_on_the_other_kind_of_core_is_not_multiplexing() {
        assert_eq!(count("cycles", (3000, 30), (7000, 700)), Count::Exact(730));
        assert_eq!(count("cycles", (0, 0), (10_000, 700)), Count::Exact(700));
        assert_eq!(count("cycles", (2998, 30), (7000, 700)), Count::Exact(730));
    }

    #[test]
    fn multiplexing_is_still_seen() {
        assert_eq!(count("cycles", (1000, 30), (4000, 700)), Count::Scaled(1460, 0.5));
        assert_eq!(count("cycles", (0, 0), (0, 0)), Count::NeverRan);
    }

    #[test]
    fn one_kinds_event_is_scaled_only_to_the_time_on_that_kind() {
        assert_eq!(count("cpu_core/event=1/", (6000, 999), (4000, 70)), Count::Exact(70));
        assert_eq!(count("cpu_core/event=1/", (10_000, 999), (0, 0)), Count::Exact(0));
        assert_eq!(count("cpu_core/event=1/", (6000, 999), (2000, 70)), Count::Scaled(140, 0.5));
        assert_eq!(count("cpu_core/event=1/", (6000, 999), (0, 0)), Count::NeverRan);
    }

    #[test]
    fn a_count_may_wrap_and_a_clock_may_step_back() {
        let layout = plan(&["faults"]);
        assert_eq!(layout.count(0, &[1, 50, 50, u64::MAX - 1, 0], &[1, 48, 48, 5, 0]), Count::Exact(7));
    }
}
