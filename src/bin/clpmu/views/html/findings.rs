//! What holds each kernel back, what its work-items wait for, and where it lies under the device's peaks.

use super::name::Name;
use crate::views::explanation::Explanation;
use crate::views::findings::{describe, details};
use askama::Template;

/// Further kernels are left out.
const MOST_KERNELS: usize = 100;
/// So many are open at first, and have their number in the roofline.
const LEADING_KERNELS: usize = 5;
/// The roofline's axes reach this many powers of ten below the ridge, and its width as many above.
const DECADES: f64 = 3.0;

#[derive(Template)]
#[template(path = "findings.html", config = "src/bin/clpmu/views/html/askama.toml")]
pub struct Findings {
    device: String,
    kernels: Vec<Kernel>,
    left_out: usize,
    has_roofline: bool,
}

struct Kernel {
    name: Name,
    plain_name: String,
    share: String,
    is_leading: bool,
    variant: String,
    findings: Vec<Finding>,
    /// The name, colour and percentage of each part.
    stalls: Vec<(&'static str, &'static str, String)>,
    /// Its place in the roofline, in percent from the left and from the top.
    point: Option<(String, String)>,
}

struct Finding {
    name: String,
    cause: String,
    /// Each with its heading.
    lines: Vec<(&'static str, String)>,
}

/// One for each device.
pub fn of<'a>(variants: impl Iterator<Item = &'a Explanation>) -> Vec<Findings> {
    let leading = Vec::from_iter(variants.filter(|variant| variant.is_leading));
    let device = |variants: &[&Explanation]| {
        let kernels = variants.iter().take(MOST_KERNELS).enumerate();
        let kernels =
            Vec::from_iter(kernels.map(|(place, variant)| kernel(variant, place < LEADING_KERNELS)));
        Findings {
            device: variants[0].device.clone(),
            left_out: variants.len() - kernels.len(),
            has_roofline: kernels.iter().any(|kernel| kernel.point.is_some()),
            kernels,
        }
    };
    leading.chunk_by(|left, right| left.device == right.device).map(device).collect()
}

fn kernel(variant: &Explanation, is_leading: bool) -> Kernel {
    let findings = variant.findings.iter().map(|finding| Finding {
        name: finding.name.clone(),
        cause: finding.cause.clone(),
        lines: details(finding),
    });
    Kernel {
        name: Name::new(&variant.kernel),
        plain_name: variant.kernel.clone(),
        share: variant.share(),
        is_leading,
        variant: describe(variant),
        findings: findings.collect(),
        stalls: stalls(variant).unwrap_or_default(),
        point: point(variant).map(|(left, top)| (format!("{left:.1}"), format!("{top:.1}"))),
    }
}

fn stalls(variant: &Explanation) -> Option<Vec<(&'static str, &'static str, String)>> {
    let [issuing, memory, barrier] =
        ["stall-none", "stall-memory", "stall-barrier"].map(|sign| variant.values.get(sign).copied());
    let (issuing, memory, barrier) = (issuing?, memory?, barrier?);
    let parts = [
        ("issuing", "k1", issuing),
        ("global memory", "k0", memory),
        ("barriers", "k2", barrier),
        ("their turn, or other results", "wait", (100.0 - issuing - memory - barrier).max(0.0)),
    ];
    Some(parts.map(|(name, colour, percent)| (name, colour, format!("{percent:.0}"))).into())
}

/// Both axes are in the device's own peaks, so the ridge is at 1 on every device.
fn point(variant: &Explanation) -> Option<(f64, f64)> {
    let (instructions, dram) = (*variant.values.get("issue-use")?, *variant.values.get("dram-use")?);
    let below_peak = |percent: f64| (100.0 / percent).log10().clamp(0.0, 2.0 * DECADES);
    let intensity = (below_peak(dram) - below_peak(instructions)).clamp(-DECADES, DECADES);
    Some((50.0 + 50.0 * intensity / DECADES, 100.0 * below_peak(instructions).min(DECADES) / DECADES))
}
