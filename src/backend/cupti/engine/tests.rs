//! What a bug on the pacer's thread does to the program's queues and windows.

use super::*;
use crate::backend::cupti::terms::Recipe;
use crate::backend::{HostCall, NextCommand, Progress, Stamp};
use crate::model::counter::Measurement;
use crate::sys::cupti::{Chip, Cupti};
use std::ops::Range;
use std::task::Poll;

/// Only a hang takes this long.
const FOR_EVER: Duration = Duration::from_secs(100);

/// What the pacer finds when it asks about the work before a gate.
#[derive(Clone, Copy)]
enum Work {
    Unfinished,
    Finished,
    Panics,
}

struct TestGate {
    work: Work,
    _shut: mpsc::Sender<()>,
}

impl Gate for TestGate {
    fn is_reached(&mut self) -> bool {
        assert!(!matches!(self.work, Work::Panics), "a bug");
        matches!(self.work, Work::Finished)
    }
}

struct TestStamp;

impl Stamp for TestStamp {
    fn poll(&mut self) -> Poll<Result<Range<u64>>> {
        Poll::Ready(Ok(0..1))
    }
}

struct TestQueue {
    work: Work,
    stamped: bool,
    /// Each is disconnected when its gate opens.
    gates: Vec<mpsc::Receiver<()>>,
}

impl Position for TestQueue {
    fn lane(&self) -> u64 {
        0
    }

    fn call(&mut self, call: HostCall) {
        call(false);
    }

    fn hold(&mut self) -> Result<Box<dyn Gate>> {
        let (_shut, opened) = mpsc::channel();
        self.gates.push(opened);
        Ok(Box::new(TestGate { work: self.work, _shut }))
    }

    fn next_command(&mut self) -> Option<&mut dyn NextCommand> {
        self.stamped.then_some(self)
    }
}

impl NextCommand for TestQueue {
    fn stamp(&mut self) -> Option<Box<dyn Stamp>> {
        Some(Box::new(TestStamp))
    }

    fn progress(&mut self) -> Option<Arc<dyn Progress>> {
        None
    }

    fn may_delay(&self) -> bool {
        true
    }
}

fn collector() -> Arc<GpuCollector> {
    let engine = Engine::new(0, false);
    lock(&engine.inbox).collectors += 1;
    let plan = Plan {
        chip: Arc::new(Chip { cupti: Cupti::broken(), name: "GH100".into(), availability: None }),
        method: Method::Stream,
        recipe: Recipe::for_stream([]).into(),
        configuration: [0].into(),
        blanks: Arc::default(),
    };
    Arc::new(GpuCollector { engine, plan: Arc::new(plan) })
}

/// Puts one window on `queue`. With `faulty`, its receiver panics after it has passed the result on.
fn window(
    collector: &Arc<GpuCollector>,
    queue: &mut TestQueue,
    faulty: bool,
) -> mpsc::Receiver<Result<Measurement>> {
    let (sender, result) = mpsc::channel();
    let delivery = Delivery::new(move |outcome| {
        sender.send(outcome).unwrap();
        assert!(!faulty, "a bug in the receiver");
    });
    Arc::clone(collector).begin(queue).unwrap().end(queue, delivery);
    result
}

fn reason(result: &mpsc::Receiver<Result<Measurement>>) -> String {
    result.recv_timeout(FOR_EVER).unwrap().unwrap_err().to_string()
}

#[test]
fn a_panic_of_the_pacer_opens_every_gate_and_loses_every_window() {
    for faulty_receivers in [false, true] {
        let collector = collector();
        let mut queue = TestQueue { work: Work::Unfinished, stamped: false, gates: Vec::new() };
        let bracket = window(&collector, &mut queue, false);
        queue.stamped = true;
        let mut launches: Vec<_> = (0..3).map(|_| window(&collector, &mut queue, faulty_receivers)).collect();
        queue.work = Work::Panics;
        launches.push(window(&collector, &mut queue, faulty_receivers));

        assert_eq!(queue.gates.len(), 6);
        for gate in &queue.gates {
            assert_eq!(gate.recv_timeout(FOR_EVER), Err(mpsc::RecvTimeoutError::Disconnected));
        }
        assert!(bracket.recv_timeout(FOR_EVER).unwrap().is_err());
        assert!(launches.iter().all(|launch| reason(launch).contains("the sampler's thread ended")));

        // A new pacer takes over, and gets as far as asking CUPTI for the sampler.
        queue.work = Work::Finished;
        assert!(reason(&window(&collector, &mut queue, false)).contains("CUPTI could not start"));
    }
}
