//! The open windows of a device's PMUs.
//!
//! A GPU counts one window at a time, yet `hsacounters.cpp`'s caller begins several PMUs together. So PMUs that
//! are open on one queue share a window, which is ended and begun again whenever one of them comes or goes.

use crate::api::native::group::Group;
use crate::api::native::queue::QueueSource;
use crate::device::Profiler;
use crate::model::counter::Counter;
use crate::model::error::{Error, ErrorKind, Result};
use crate::sys::fork_safe::ForkSafe;
use crate::sys::sync::lock;
use std::sync::{Arc, Mutex, Weak};

/// Tells a PMU that a window of its counters has begun, with the group and the index of its first counter there;
/// or why its counts since its Begin are lost.
pub type Notify = Box<dyn Fn(Result<(&Arc<Group>, usize)>) + Send>;

/// One PMU between its Begin and its End.
pub struct Member {
    pub pmu: usize,
    pub counters: Vec<Counter>,
    pub notify: Notify,
}

struct Window {
    group: Arc<Group>,
    queue: usize,
    members: Vec<Member>,
    /// Set when another PMU's Begin on its queue is refused. That caller gives up, and may never end it.
    may_be_abandoned: bool,
}

/// The open windows of one device.
pub struct Windows {
    profiler: Arc<Profiler>,
    open: Mutex<Vec<Window>>,
}

impl Windows {
    /// Those of `profiler`, which all its PMUs share.
    pub fn of(profiler: &Arc<Profiler>) -> Arc<Self> {
        static KNOWN: ForkSafe<Vec<(usize, Weak<Windows>)>> = ForkSafe::new(Vec::new());
        let (key, mut known) = (Arc::as_ptr(profiler).addr(), KNOWN.lock());
        known.retain(|(_, windows)| windows.strong_count() > 0);
        known
            .iter()
            .filter(|(other, _)| *other == key)
            .find_map(|(_, windows)| windows.upgrade())
            .unwrap_or_else(|| {
                let made = Arc::new(Self { profiler: Arc::clone(profiler), open: Mutex::default() });
                known.push((key, Arc::downgrade(&made)));
                made
            })
    }

    /// Starts counting for `pmu` at the end of the queue with this handle, unless `member` is why it cannot be.
    pub fn begin(
        &self,
        pmu: usize,
        member: Result<Member>,
        (handle, queue): (usize, &dyn QueueSource),
    ) -> Result<()> {
        let mut open = lock(&self.open);
        member.and_then(|member| self.add(&mut open, member, (handle, queue))).inspect_err(|_| {
            let has_others = |window: &&mut Window| window.members.iter().any(|member| member.pmu != pmu);
            let siblings = open.iter_mut().filter(has_others).filter(|window| window.queue == handle);
            siblings.for_each(|window| window.may_be_abandoned = true);
        })
    }

    fn add(
        &self,
        open: &mut Vec<Window>,
        member: Member,
        (handle, queue): (usize, &dyn QueueSource),
    ) -> Result<()> {
        let group = self.group_of([&member])?;
        let has_no_room = |window: &Window| {
            !self.profiler.capabilities().multiplexes
                && self.group_of(window.members.iter().chain([&member])).is_err()
        };
        let is_in_the_way = |window: &mut Window| {
            window.may_be_abandoned
                && window.queue == handle
                && (window.has(member.pmu) || has_no_room(window))
        };
        for window in open.extract_if(.., is_in_the_way) {
            let _ = window.group.end(queue);
            window.lose(&Error::lost("the window was not ended after a refused HsaPmuBegin; call HsaPmuEnd"));
        }
        if open.iter().any(|window| window.has(member.pmu)) {
            return Err(Error::state("the PMU's window is open already; call HsaPmuEnd first"));
        }
        let refusal = match group.begin(queue) {
            Ok(()) => {
                open.push(Window::begun(group, handle, vec![member]));
                return Ok(());
            }
            Err(refusal) => refusal,
        };
        let holder = open.iter().position(|window| window.queue == handle);
        let Some(holder) = holder.filter(|_| refusal.kind() == ErrorKind::State) else { return Err(refusal) };
        let joint = self.group_of(open[holder].members.iter().chain([&member]))?;
        open[holder].group.end(queue)?;
        let earlier = open.swap_remove(holder);
        joint.begin(queue).inspect_err(|reason| earlier.lose(reason))?;
        open.push(Window::begun(joint, handle, earlier.members.into_iter().chain([member]).collect()));
        Ok(())
    }

    /// Stops counting for `pmu` at the end of that queue. The others in its window go on.
    pub fn end(&self, pmu: usize, (handle, queue): (usize, &dyn QueueSource)) -> Result<()> {
        let mut open = lock(&self.open);
        let index = open.iter().position(|window| window.has(pmu));
        let index =
            index.ok_or_else(|| Error::state("the PMU has no open window; call HsaPmuBegin first"))?;
        open[index].group.end(queue)?;
        let mut rest = open.swap_remove(index);
        rest.members.retain(|member| member.pmu != pmu);
        if !rest.members.is_empty() {
            match self.group_of(&rest.members).and_then(|group| group.begin(queue).map(|()| group)) {
                Ok(group) => open.push(Window::begun(group, handle, rest.members)),
                Err(reason) => rest.lose(&reason),
            }
        }
        Ok(())
    }

    /// Forgets a PMU that is released. A window that it had to itself is lost.
    pub fn leave(&self, pmu: usize) {
        let mut open = lock(&self.open);
        open.iter_mut().for_each(|window| window.members.retain(|member| member.pmu != pmu));
        open.retain(|window| !window.members.is_empty());
    }

    fn group_of<'a>(&self, members: impl IntoIterator<Item = &'a Member>) -> Result<Arc<Group>> {
        let counters = Vec::from_iter(members.into_iter().flat_map(|member| member.counters.iter().cloned()));
        Group::new(&self.profiler, &counters).map(Arc::new)
    }
}

impl Window {
    fn begun(group: Arc<Group>, queue: usize, members: Vec<Member>) -> Self {
        let mut first = 0;
        for member in &members {
            (member.notify)(Ok((&group, first)));
            first += member.counters.len();
        }
        Self { group, queue, members, may_be_abandoned: false }
    }

    fn lose(&self, reason: &Error) {
        self.members.iter().for_each(|member| (member.notify)(Err(Error::lost(reason.message()))));
    }

    fn has(&self, pmu: usize) -> bool {
        self.members.iter().any(|member| member.pmu == pmu)
    }
}
