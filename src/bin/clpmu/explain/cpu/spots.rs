//! Samples at addresses as samples at lines, each with what its time went to.

use super::listing::{Cost, Listing};
use super::locator::Locator;
use super::object::Object;
use super::sources::{Line, Sources};
use clpmu::model::event::{Code, CodeKind, Hits};
use std::collections::BTreeSet;

/// The libraries that compile kernels, and those of the runtimes themselves, by how their names start.
const COMPILERS: [&str; 3] = ["libLLVM", "libclang", "libcommon_clang"];
const RUNTIMES: [&str; 5] = ["libpocl", "libintelocl", "libtbb", "libRusticl", "libgallium"];

/// What a sample's time went to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// An instruction of the kernel.
    Instruction {
        cost: Cost,
        is_vectorised: bool,
    },
    /// The kernel, in code that could not be read.
    Unread,
    /// The system's handling of page faults.
    Faults,
    Compiler,
    Runtime,
    /// Any other library, such as one of mathematical functions.
    Library,
}

pub struct Spot {
    pub line: Line,
    pub used_for: Use,
    pub samples: f64,
}

/// The spots of `places`, which are offsets in `code`.
pub fn of(code: &Code, places: &[(u64, Hits)], sources: &Sources<'_>) -> Vec<Spot> {
    if code.kind == CodeKind::Library {
        let is_among = |names: &[&str]| names.iter().any(|name| code.name.starts_with(name));
        let used_for = if is_among(&COMPILERS) {
            Use::Compiler
        } else if is_among(&RUNTIMES) {
            Use::Runtime
        } else {
            Use::Library
        };
        let spot = |used_for, samples: u64| Spot {
            line: Line::remark(format!("in {}", code.name)),
            used_for,
            samples: samples as f64,
        };
        // The compiler's and the runtime's faults are no kernel's.
        let faults = if used_for == Use::Library { Use::Faults } else { used_for };
        let spots =
            places.iter().flat_map(|(_, hits)| [spot(used_for, hits.running), spot(faults, hits.in_faults)]);
        return spots.filter(|spot| spot.samples > 0.0).collect();
    }
    let object = (code.kind == CodeKind::Object).then(|| Object::parse(&code.bytes)).flatten();
    let text = object
        .as_ref()
        .map(|object| object.text)
        .or((code.kind == CodeKind::Generated).then_some((&code.bytes, 0)));
    let sampled = BTreeSet::from_iter(places.iter().map(|&(offset, _)| offset));
    let listing = text
        .filter(|_| code.architecture == "x86_64")
        .map(|(bytes, start)| Listing::decode(bytes, start, &sampled));
    let locator = object.as_ref().map(|object| (object, Locator::new(object, listing.as_ref())));
    let line_at = |address| match &locator {
        Some((object, locator)) if object.has_lines() => sources
            .line(&locator.locations(address), &object.definitions)
            .unwrap_or_else(|| without_line(object.function_at(address).map(|function| function.name))),
        Some(_) => Line::remark(
            "no lines: it ran from a binary; turn off the program's cache, as with PYOPENCL_NO_CACHE=1",
        ),
        None if code.kind == CodeKind::Object => {
            Line::remark("no lines: the runtime deleted the kernel's file too soon")
        }
        None => Line::remark("no lines: this runtime gives none for its optimised code; PoCL does"),
    };
    let mut spots = Vec::new();
    for &(offset, Hits { running, in_faults, .. }) in places {
        if in_faults > 0 {
            let decoded = listing.as_ref().and_then(|listing| Some((listing, listing.index_of(offset)?)));
            let line =
                decoded.map_or_else(|| line_at(offset), |(listing, index)| line_of(listing, index, line_at));
            spots.push(Spot { line, used_for: Use::Faults, samples: in_faults as f64 });
        }
        if running > 0 {
            let decoded = listing
                .as_ref()
                .and_then(|listing| Some((listing, listing.cause_of(listing.index_of(offset)?))));
            let (line, used_for) = match decoded {
                Some((listing, cause)) => (
                    line_of(listing, cause, line_at),
                    Use::Instruction {
                        cost: listing.cost(cause),
                        is_vectorised: listing.is_vectorised(cause),
                    },
                ),
                None => (line_at(offset), Use::Unread),
            };
            spots.push(Spot { line, used_for, samples: running as f64 });
        }
    }
    spots
}

/// Where LLVM fills a vector by separate loads, it gives them the line of the loop's head. The line that has the
/// access may survive on the code that computes their addresses.
fn line_of(listing: &Listing, index: usize, line_at: impl Fn(u64) -> Line) -> Line {
    let line = |index: usize| line_at(listing.instructions[index].ip());
    let own = line(index);
    let of_address = listing.lane_load(index).filter(|&(branch, _)| line(branch) == own);
    let is_in_body =
        |line: &Line| line.number.is_some() && (line.file != own.file || line.number > own.number);
    of_address.map(|(_, address)| line(address)).filter(is_in_body).unwrap_or(own)
}

fn without_line(function: Option<&str>) -> Line {
    let Some(function) = function.filter(|name| !name.starts_with("_pocl_kernel_")) else {
        return Line::remark("code of no one line, such as the loop over work-items");
    };
    let plain = cpp_demangle::Symbol::new(function).ok().and_then(|symbol| symbol.demangle().ok());
    Line::remark(format_args!("in {}", plain.as_deref().unwrap_or(function).trim_start_matches("_cl_")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn every_sample_has_a_spot_whatever_the_code(
            bytes in prop::collection::vec(any::<u8>(), 0..600),
            offsets in prop::collection::vec(prop_oneof![0..700u64, any::<u64>()], 1..40),
            kind in prop::sample::select(vec![CodeKind::Library, CodeKind::Object, CodeKind::Generated]),
        ) {
            let code = Code { id: 0, kind, architecture: "x86_64".into(), name: String::new(), bytes };
            let places = Vec::from_iter(offsets.iter().map(|&offset| (offset, Hits { running: 2, in_faults: 1, faults: 9 })));
            let samples: f64 = of(&code, &places, &Sources::new(&[])).iter().map(|spot| spot.samples).sum();
            prop_assert_eq!(samples, 3.0 * offsets.len() as f64);
        }
    }

    #[test]
    fn another_processors_instructions_are_not_read() {
        let code = Code {
            id: 0,
            kind: CodeKind::Generated,
            architecture: "aarch64".into(),
            name: String::new(),
            bytes: vec![0x90; 8],
        };
        assert_eq!(
            of(&code, &[(4, Hits { running: 1, ..Hits::default() })], &Sources::new(&[]))[0].used_for,
            Use::Unread
        );
    }
}
