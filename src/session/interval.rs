//! Sampling the process's CPU counters by the clock, whether or not it launches kernels.

use super::sink::Sink;
use crate::backend::{Delivery, Immediate, Purpose, Window};
use crate::device::{self, Selection};
use crate::model::counter::{Measurement, Reading, Span, Status, Value};
use crate::model::error::{Error, Result};
use crate::model::event::{Event, Kernel, Launch, Variant};
use crate::sys::sync::lock;
use crate::sys::threads;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

/// The name under which reports show the intervals.
const NAME: &str = "(interval)";

/// A process's sampling by the clock.
#[derive(Default)]
pub struct Intervals(Mutex<Option<Sampler>>);

impl Intervals {
    /// Samples the counters called `names` every `period`, until [`Self::finish`].
    pub fn start(&'static self, names: &[String], period: Duration, sink: &'static Sink) -> Result<()> {
        *lock(&self.0) = Some(Sampler::new(names, sink));
        let mut next = Instant::now();
        let tick = move || {
            next = Instant::now().max(next + period);
            std::thread::sleep(next.saturating_duration_since(Instant::now()));
            lock(&self.0).as_mut().map(Sampler::sample)
        };
        threads::spawn("clpmu-interval", move || std::iter::from_fn(tick).for_each(drop)).map(drop)
    }

    /// Records the last interval, which is shorter than the others.
    pub fn finish(&self) {
        if let Some(mut sampler) = lock(&self.0).take() {
            sampler.sample();
        }
    }
}

/// One long window that is ended again and again, so that the intervals add up to the whole.
struct Sampler {
    sink: &'static Sink,
    selection: Selection,
    kernel: Arc<Kernel>,
    window: Result<Arc<dyn Window>>,
    previous: Option<Measurement>,
    samples: u64,
}

impl Sampler {
    fn new(names: &[String], sink: &'static Sink) -> Self {
        let host = device::host();
        let selection = Selection::open(&host, names, Purpose::Windows, None);
        let device = selection.resolution().describe(&host).into();
        let kernel = Arc::new(Kernel {
            range: String::new(),
            device,
            name: NAME.to_owned(),
            variant: Variant::default(),
        });
        Self { sink, window: begin(&selection), selection, kernel, previous: None, samples: 0 }
    }

    fn sample(&mut self) {
        let interval = self.so_far().map(|whole| {
            let interval = self.previous.as_ref().map_or(whole.clone(), |previous| since(previous, &whole));
            self.previous = Some(whole);
            interval
        });
        if interval.is_err() {
            (self.window, self.previous) = (begin(&self.selection), None);
        }
        self.samples += 1;
        self.sink.expect_launch();
        self.sink.add(&Event::Interval(Launch {
            kernel: Arc::clone(&self.kernel),
            number: self.samples,
            queue: Launch::INTERVAL_QUEUE,
            first: false,
            span: interval.as_ref().ok().and_then(|interval| interval.span),
            compile_ns: 0,
            readings: self.selection.readings(interval),
            fragment: None,
        }));
    }

    fn so_far(&self) -> Result<Measurement> {
        let (window, (sender, result)) = (self.window.clone()?, mpsc::channel());
        Immediate::run(|now| {
            window.end(now, Delivery::new(move |measured| drop(sender.send(measured))));
            Ok(())
        })?;
        result.try_recv().map_err(|_| Error::lost("the window did not end"))?
    }
}

fn begin(selection: &Selection) -> Result<Arc<dyn Window>> {
    Immediate::run(|now| selection.set().begin(now))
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
    let end = |measurement: &Measurement| measurement.span.map(|span| span.start_ns + span.duration_ns);
    let span = end(previous).zip(end(whole)).map(|(start_ns, end_ns)| Span::between(start_ns, end_ns));
    let readings = previous.readings.iter().zip(&whole.readings).map(difference).collect();
    Measurement { span, readings, ..whole.clone() }
}
