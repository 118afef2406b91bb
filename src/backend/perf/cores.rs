//! What is opened for an event. With several kinds of core that is one thing on each kind's PMU.

use super::event::Event;
use super::pmu::{Pmu, Pmus};
use super::sysfs;
use crate::model::error::{Error, Result};
use crate::sys::perf::Encoding;
use perf_event_open_sys::bindings as abi;

/// Unless the user groups them, only events of one home share a group. The cores' homes sort last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Home {
    /// The kernel itself, which has no registers to run out of.
    Software,
    /// The PMU with this type, which is no core's.
    Other(u32),
    /// The PMU of a machine's only kind of core.
    Core,
    /// The PMU with this type, of one of several kinds of core.
    SomeCores(u32),
}

impl Home {
    /// Whether it is a core's PMU.
    pub fn is_core(self) -> bool {
        matches!(self, Self::Core | Self::SomeCores(_))
    }
}

/// One thing to open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub encoding: Encoding,
    pub home: Home,
    /// Its count is ignored. It only tells how long a thread was on a kind of core that lacks the event.
    pub is_witness: bool,
    /// The event that must lead its group. For that event, it is itself.
    pub leader: Option<Encoding>,
}

impl Piece {
    fn new(encoding: Encoding, home: Home, pmus: &Pmus) -> Self {
        Self { encoding, home, is_witness: false, leader: slots_for(encoding, pmus) }
    }

    /// The smallest group in which it can be opened.
    pub fn smallest_group(self) -> Vec<Encoding> {
        self.leader.into_iter().filter(|&leader| leader != self.encoding).chain([self.encoding]).collect()
    }
}

/// `slots`, if `encoding` is that or one of Intel's top-down metrics, which the processor keeps as shares of it.
///
/// The metrics count in whichever of user space and the kernel their leader does.
fn slots_for(encoding: Encoding, pmus: &Pmus) -> Option<Encoding> {
    let core = pmus.cores().find(|core| core.kind == encoding.kind)?;
    let slots = Encoding { config: sysfs::named_event(core, "slots")?.encoding.config, ..encoding };
    let [event, unit_mask, ..] = encoding.config[0].to_le_bytes();
    (encoding == slots || (event == 0 && unit_mask >= 0x80)).then_some(slots)
}

/// The pieces of `event` on this machine.
pub fn pieces(event: &Event) -> Result<Vec<Piece>> {
    if let Some(why) = event.obstacle {
        return Err(Error::unavailable(why));
    }
    if event.needs_register() {
        pieces_on(event, Pmus::of_machine()?)
    } else {
        pieces_on(event, &Pmus::default())
    }
}

/// The pieces of `event` on a machine with `pmus`.
pub fn pieces_on(event: &Event, pmus: &Pmus) -> Result<Vec<Piece>> {
    let (encoding, kind) = (event.encoding, event.only_core.unwrap_or(event.encoding.kind));
    let alone = |home| Ok(vec![Piece::new(encoding, home, pmus)]);
    if !event.needs_register() {
        return alone(Home::Software);
    }
    if !event.is_generic_or_raw() && !pmus.cores().any(|core| core.kind == kind) {
        return alone(Home::Other(kind));
    }
    if !pmus.is_hybrid() {
        return alone(Home::Core);
    }
    if !event.every_core && pmus.hybrid_core(kind).is_none() {
        return Err(Error::unavailable(
            "libpfm4 does not say which kind of core this event is for; write it as pmu/event=CODE/",
        ));
    }
    let cycles = Encoding::in_user_space(abi::PERF_TYPE_HARDWARE, [0; 3]);
    let piece = |core: &Pmu| {
        let is_witness = !event.every_core && core.kind != kind;
        let encoding = aimed_at(core, if is_witness { cycles } else { encoding });
        Piece { is_witness, ..Piece::new(encoding, Home::SomeCores(core.kind), pmus) }
    };
    Ok(pmus.cores().map(piece).collect())
}

/// Arm's names for the generic hardware events, by `config`.
const ARM_NAMES: [&str; 9] = [
    "cpu_cycles",
    "inst_retired",
    "l1d_cache",
    "l1d_cache_refill",
    "br_retired",
    "br_mis_pred",
    "bus_cycles",
    "stall_frontend",
    "stall_backend",
];

fn aimed_at(core: &Pmu, encoding: Encoding) -> Encoding {
    let [config, config1, config2] = encoding.config;
    // Before Linux 6.6, Arm's driver takes no PMU in a generic event's `config`.
    let own = ARM_NAMES
        .get(config as usize)
        .filter(|_| encoding.kind == abi::PERF_TYPE_HARDWARE && core.name.starts_with("armv"))
        .and_then(|name| sysfs::named_event(core, name));
    match (own, encoding.kind) {
        (Some(own), _) => {
            Encoding { kind: core.kind, config: [own.encoding.config[0], config1, config2], ..encoding }
        }
        (None, abi::PERF_TYPE_HARDWARE | abi::PERF_TYPE_HW_CACHE) => Encoding {
            config: [config | u64::from(core.kind) << abi::PERF_PMU_TYPE_SHIFT, config1, config2],
            ..encoding
        },
        (None, _) => Encoding { kind: core.kind, ..encoding },
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures;
    use super::*;

    fn opened(name: &str, pmus: &Pmus) -> Vec<(u32, u64, bool)> {
        let event = fixtures::event(name, pmus).unwrap();
        let brief = |piece: Piece| (piece.encoding.kind, piece.encoding.config[0], piece.is_witness);
        pieces_on(&event, pmus).unwrap().into_iter().map(brief).collect()
    }

    #[test]
    fn one_kind_of_core_needs_one_piece() {
        assert_eq!(opened("instructions", &fixtures::server().1), [(0, 1, false)]);
    }

    #[test]
    fn intels_kinds_are_named_in_the_config() {
        let (_folder, pmus) = fixtures::intel_hybrid();
        assert_eq!(opened("instructions", &pmus), [(0, 10 << 32 | 1, false), (0, 4 << 32 | 1, false)]);
        assert_eq!(opened("LLC-loads", &pmus), [(3, 10 << 32 | 2, false), (3, 4 << 32 | 2, false)]);
        assert_eq!(opened("cpu_core/mem-loads/", &pmus), [(0, 10 << 32, true), (4, 0xcd, false)]);
        assert_eq!(opened("cpu_atom/branches/", &pmus), [(0, 10 << 32 | 4, false), (0, 4 << 32, true)]);
        assert_eq!(opened("page-faults", &pmus), [(1, 2, false)]);
    }

    #[test]
    fn arms_kinds_are_asked_by_their_own_types() {
        let (_folder, pmus) = fixtures::big_little();
        assert_eq!(opened("instructions", &pmus), [(8, 8, false), (9, 8, false)]);
        assert_eq!(opened("cpu_cycles", &pmus), [(8, 0x11, false), (9, 0x11, false)]);
        assert_eq!(opened("l3d_cache", &pmus), [(8, 0x11, true), (9, 0x2b, false)]);
    }
}
