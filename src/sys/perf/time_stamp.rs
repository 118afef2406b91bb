//! The rate of x86's time stamp counter, which is the processor's nominal clock.

/// The rate in Hz, to the nearest 0.1 MHz. The first call takes 10 ms.
#[cfg(target_arch = "x86_64")]
pub fn time_stamp_hz() -> Option<f64> {
    use crate::sys::process::monotonic_ns;
    static RATE: std::sync::OnceLock<f64> = std::sync::OnceLock::new();
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    let ticks = || unsafe { std::arch::x86_64::_rdtsc() };
    // Of several pairs of readings, the quickest was not interrupted.
    let moment = || {
        let pairs = (0..16).map(|_| (ticks(), monotonic_ns(), ticks()));
        pairs.min_by_key(|(before, _, after)| after.wrapping_sub(*before)).unwrap_or_default()
    };
    Some(*RATE.get_or_init(|| {
        let (first_ticks, first_ns, _) = moment();
        std::thread::sleep(std::time::Duration::from_millis(10));
        let (last_ticks, last_ns, _) = moment();
        (last_ticks.wrapping_sub(first_ticks) as f64 / (last_ns - first_ns) as f64 * 1e4).round() * 1e5
    }))
}

/// Other processors have no counter that runs at their nominal clock.
#[cfg(not(target_arch = "x86_64"))]
pub fn time_stamp_hz() -> Option<f64> {
    None
}
