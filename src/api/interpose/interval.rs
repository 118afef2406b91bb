//! Sampling the process's CPU counters by the clock, whether or not it launches kernels.

use super::kernels::Build;
use super::session::{DeviceSession, Session};
use crate::api::native::queue;
use crate::backend::{Delivery, Window};
use crate::device::{self, Profiler};
use crate::model::counter::{Measurement, Reading, Span, Status, Value};
use crate::model::error::{Error, Result};
use crate::model::event::Launch;
use crate::sys::guard;
use crate::sys::sync::lock;
use crate::sys::{process, threads};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

/// The name under which reports show the intervals.
const NAME: &str = "(interval)";

static INTERVALS: Mutex<Option<Intervals>> = Mutex::new(None);

/// One long window that is ended again and again, so that the intervals add up to the whole.
struct Intervals {
    session: &'static Session,
    host: Arc<Profiler>,
    counted: &'static DeviceSession,
    window: Result<Arc<dyn Window>>,
    previous: Option<Measurement>,
}

/// Starts sampling every `period`, until the process exits.
pub fn start(session: &'static Session, period: Duration) -> Result<()> {
    extern "C" fn at_exit() {
        let _ = guard::boundary(|| {
            Session::running().and_then(|_| lock(&INTERVALS).take()).map(|mut last| last.sample())
        });
    }
    let host = device::host();
    let counted = session.other_device(Arc::as_ptr(&host) as usize, &host);
    let window = begin(&host, counted);
    *lock(&INTERVALS) = Some(Intervals { session, host, counted, window, previous: None });
    process::at_exit(at_exit);
    let mut due = Instant::now();
    let tick = move || {
        due = Instant::now().max(due + period);
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        lock(&INTERVALS).as_mut().map(Intervals::sample)
    };
    threads::spawn("clpmu-interval", move || std::iter::from_fn(tick).for_each(drop)).map(drop)
}

fn begin(host: &Profiler, counted: &DeviceSession) -> Result<Arc<dyn Window>> {
    let mut window = Err(Error::lost("the window did not begin"));
    queue::source_of(std::ptr::null())?.submit(host, &mut |now| {
        window = counted.selection.set().begin(now);
        Ok(())
    })?;
    window
}

impl Intervals {
    fn sample(&mut self) {
        let interval = self.so_far().map(|whole| {
            let interval = self.previous.as_ref().map_or(whole.clone(), |previous| since(previous, &whole));
            self.previous = Some(whole);
            interval
        });
        if interval.is_err() {
            (self.window, self.previous) = (begin(&self.host, self.counted), None);
        }
        let ticket =
            lock(&self.counted.kernels).ticket(&self.counted.description, NAME, Build::UNKNOWN, [[0; 3]; 2]);
        self.session.sink.expect();
        self.session.sink.add(&Launch {
            kernel: ticket.kernel,
            number: ticket.number,
            queue: Launch::INTERVAL_QUEUE,
            first: false,
            span: interval.as_ref().ok().map(|interval| interval.span),
            readings: self.counted.selection.readings(interval),
        });
    }

    fn so_far(&self) -> Result<Measurement> {
        let (window, (sender, result)) = (self.window.clone()?, mpsc::channel());
        queue::source_of(std::ptr::null())?.submit(&self.host, &mut |now| {
            let sender = sender.clone();
            Arc::clone(&window).end(now, Delivery::new(move |measured| drop(sender.send(measured))));
            Ok(())
        })?;
        result.try_recv().map_err(|_| Error::lost("the window did not end"))?
    }
}

/// What `whole` counted after `previous`, which began with it.
fn since(previous: &Measurement, whole: &Measurement) -> Measurement {
    let difference = |(before, after): (&Reading, &Reading)| match (before.value(), after.value()) {
        (Ok(Value::Count(before)), Ok(Value::Count(count))) => {
            let value = Value::Count(count.saturating_sub(before));
            if after.status() == Status::Exact {
                Reading::exact(value)
            } else {
                Reading::scaled(value, after.fraction())
            }
        }
        (Err(_), _) => before.clone(),
        _ => after.clone(),
    };
    let end = |span: Span| span.start_ns + span.duration_ns;
    let readings = previous.readings.iter().zip(&whole.readings).map(difference).collect();
    Measurement::new(Span::between(end(previous.span), end(whole.span)), readings)
}
