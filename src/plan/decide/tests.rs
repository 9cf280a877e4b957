//! The promises of the queue, tried on simulated jobs that act only on what `decide` says.
//!
//! A waiter here looks again only when a job that it was told to watch has left. A decision that
//! named the wrong job would therefore leave it asleep, and show as a job that never runs.

use std::sync::LazyLock;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::subsequence;

use super::*;
use crate::binary::Binary;
use crate::config::Config;
use crate::device::Inventory;
use crate::plan::demand::Demand;
use crate::plan::queue::Waiter;
use proptest::test_runner::{Config as Settings, RngSeed};

const KERNELS: [&str; 3] = ["vadd", "vmul", "fft"];

static CONFIG: LazyLock<Config> = LazyLock::new(Config::default);
static BINARIES: LazyLock<[Binary; 3]> = LazyLock::new(|| {
    KERNELS.map(|kernel| {
        Binary::from_bytes(kernel, &kit::Xclbin::new(&kit::shells::U50, &[kernel]).bytes()).unwrap()
    })
});

/// What a job asks for.
#[derive(Debug, Clone)]
struct Order {
    kernel: usize,
    /// The cards that it selects.
    cards: Vec<usize>,
    /// A rollout has 0. It takes each of its cards as that comes free.
    count: usize,
    user: u32,
}

#[derive(Debug, Clone, PartialEq)]
enum Phase {
    Unborn,
    Awake,
    Asleep { until: Vec<Ticket> },
    Running,
    Done,
}

struct Job {
    order: Order,
    phase: Phase,
    ticket: Option<Ticket>,
    /// How many later jobs have taken a card for which this one was first in line.
    overtaken: usize,
    /// The cards that a rollout has loaded.
    loaded: Vec<usize>,
}

impl Job {
    fn new(order: Order, phase: Phase) -> Self {
        Self { order, phase, ticket: None, overtaken: 0, loaded: Vec::new() }
    }
}

struct Host {
    devices: Vec<Device>,
    queues: Vec<Queue>,
    jobs: Vec<Job>,
    /// The jobs in the order in which they got their cards.
    turns: Vec<usize>,
}

impl Host {
    fn new(cards: usize, orders: Vec<Order>) -> Self {
        let u50 = Inventory::from_shells([kit::shells::U50.name], &CONFIG).unwrap().devices;
        let device = |number| Device { id: format!("card {number}"), ..u50[0].clone() };
        let job = |order| Job::new(order, Phase::Unborn);
        Self {
            devices: (0..cards).map(device).collect(),
            queues: vec![Queue::default(); cards],
            jobs: orders.into_iter().map(job).collect(),
            turns: Vec::new(),
        }
    }

    fn decide(&self, job: usize, has_time_left: bool) -> (Allocation, Decision) {
        let Job { order, ticket, loaded, .. } = &self.jobs[job];
        let kernels = Demand::for_kernels(&[KERNELS[order.kernel].into()]).unwrap();
        let demand = Demand { count: Some(order.count).filter(|&count| count > 0), ..kernels };
        let claims = |&card: &usize| Claims {
            lease: self.queues[card].holder.map(|_| Exclusion::Leased(Box::default())),
            queue: self.queues[card].clone(),
            own_exclusion: loaded
                .contains(&card)
                .then(|| Exclusion::Done(demand.served_by(&BINARIES[order.kernel]))),
            ..Claims::default()
        };
        let snapshot = Snapshot {
            devices: order.cards.iter().map(|&card| self.devices[card].clone()).collect(),
            claims: order.cards.iter().map(claims).collect(),
            ticket: *ticket,
            is_in_job: false,
            has_time_left,
        };
        let planner = Planner { binaries: &*BINARIES, demand: &demand, catalog: &CONFIG.catalog };
        decide(
            planner,
            &Policy {
                leasing: Leasing::ForUse,
                goes_card_by_card: order.count == 0,
                ..Policy::default()
            },
            &snapshot,
        )
    }

    fn ticket(&mut self, job: usize, cards: &[usize]) -> Ticket {
        let number = queue::next_number(
            cards.iter().map(|&card| &self.queues[card]),
            self.jobs[job].order.user,
        );
        *self.jobs[job].ticket.get_or_insert(Ticket {
            number,
            pid: job as u32,
            ..Ticket::default()
        })
    }

    /// Takes a job out of every queue and off every card, and wakes those that watch it.
    fn leave(&mut self, ticket: Ticket) {
        for queue in &mut self.queues {
            queue.waiters.retain(|waiter| waiter.ticket != ticket);
            queue.holder.take_if(|holder| *holder == ticket);
        }
        for job in &mut self.jobs {
            if matches!(&job.phase, Phase::Asleep { until } if until.contains(&ticket)) {
                job.phase = Phase::Awake;
            }
        }
    }

    fn take(&mut self, job: usize, cards: &[usize]) {
        let Order { count, cards: selected, .. } = self.jobs[job].order.clone();
        let ticket = self.ticket(job, if count == 0 { &selected } else { cards });
        self.turns.push(job);
        self.jobs[job].loaded.extend(cards);
        self.leave(ticket);
        for &card in cards {
            assert_eq!(self.queues[card].holder, None, "card {card} was given out twice");
            self.queues[card].holder = Some(ticket);
            self.devices[card].loaded_uuids = vec![BINARIES[self.jobs[job].order.kernel].uuid];
            if let Some(first) = self.queues[card].waiters.first()
                && first.ticket < ticket
            {
                self.jobs[first.ticket.pid as usize].overtaken += 1;
            }
        }
        self.jobs[job].phase = Phase::Running;
    }

    fn wait(&mut self, job: usize, awaited: &[AwaitedCard]) {
        let selected = self.jobs[job].order.cards.clone();
        let had_ticket = self.jobs[job].ticket.is_some();
        let ticket = self.ticket(job, &selected);
        let mut until = Vec::new();
        for card in awaited {
            let waiters = &mut self.queues[selected[card.device]].waiters;
            waiters.retain(|waiter| waiter.ticket != ticket);
            waiters.push(Waiter { ticket, user: self.jobs[job].order.user, binary: card.binary });
            waiters.sort_by_key(|waiter| waiter.ticket);
            match card.until {
                Until::JobLeaves(other) => until.push(other),
                Until::OthersComeFree => {}
                Until::CardChanges => panic!("there is a job to watch, so nothing needs polling"),
            }
        }
        // A job that has just joined looks again at once, since it may now overtake.
        self.jobs[job].phase = if had_ticket { Phase::Asleep { until } } else { Phase::Awake };
    }

    /// Lets a job do the next thing that it would do.
    fn step(&mut self, job: usize) {
        match self.jobs[job].phase {
            Phase::Unborn | Phase::Awake => match self.decide(job, true) {
                (allocation, Decision::Take) => {
                    let order = &self.jobs[job].order;
                    assert!(
                        allocation.to_lease.len() == order.count
                            || (order.count == 0 && !allocation.to_lease.is_empty())
                    );
                    let cards: Vec<_> =
                        allocation.to_lease.iter().map(|&i| order.cards[i]).collect();
                    self.take(job, &cards);
                }
                (_, Decision::Wait(awaited)) => self.wait(job, &awaited),
                (_, Decision::GiveUp) => panic!("job {job} gave up with time left"),
            },
            Phase::Running => {
                self.end(job);
                let Job { order, loaded, phase, .. } = &mut self.jobs[job];
                if order.count == 0 && loaded.len() < order.cards.len() {
                    *phase = Phase::Awake;
                }
            }
            Phase::Asleep { .. } | Phase::Done => {}
        }
    }

    fn end(&mut self, job: usize) {
        self.jobs[job].phase = Phase::Done;
        if let Some(ticket) = self.jobs[job].ticket {
            self.leave(ticket);
        }
    }

    /// Steps the jobs in turn until none can do anything.
    fn run_to_the_end(&mut self) {
        let can_move = |job: &Job| !matches!(job.phase, Phase::Asleep { .. } | Phase::Done);
        while let Some(job) = self.jobs.iter().position(can_move) {
            self.step(job);
        }
    }
}

fn order(cards: usize) -> impl Strategy<Value = Order> {
    let selected = subsequence((0..cards).collect::<Vec<_>>(), 1..=cards);
    (0..KERNELS.len(), selected, 0..=3usize, 0..3u32).prop_map(|(kernel, cards, count, user)| {
        Order { user, kernel, count: count.min(cards.len()), cards }
    })
}

fn single(kernel: usize) -> Order {
    Order { kernel, cards: vec![0], count: 1, user: 0 }
}

proptest! {
    #![proptest_config(Settings { cases: 200, rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..Settings::default() })]

    /// `Host::take` asserts that no card goes out twice.
    #[test]
    fn every_job_runs_in_any_order_of_events_even_if_some_die(
        orders in vec(order(4), 1..14),
        events in vec((any::<prop::sample::Index>(), prop::bool::weighted(0.03)), 0..80),
    ) {
        let mut host = Host::new(4, orders);
        for (job, dies) in events {
            let job = job.index(host.jobs.len());
            if dies { host.end(job) } else { host.step(job) }
        }
        host.run_to_the_end();
        for (number, job) in host.jobs.iter().enumerate() {
            prop_assert_eq!(&job.phase, &Phase::Done, "job {} waits for ever", number);
        }
    }

    /// The second job needs a download, and all the others want what is loaded. They come at any
    /// moment, also between two holders, and the second job is the slowest to wake.
    #[test]
    fn a_stream_of_jobs_that_save_a_download_overtakes_eight_times_at_most(
        events in vec(0..3u8, 0..200),
    ) {
        let mut host = Host::new(1, vec![single(0), single(1)]);
        for job in [0, 1, 1] {
            host.step(job);
        }
        for event in events {
            let find = |phase: Phase| {
                (0..host.jobs.len()).find(|&job| job != 1 && host.jobs[job].phase == phase)
            };
            let next = if event == 0 { find(Phase::Running) } else { find(Phase::Awake) };
            if let Some(job) = next {
                host.step(job);
            } else if event == 1 {
                host.jobs.push(Job::new(single(0), Phase::Awake));
            }
        }
        host.run_to_the_end();
        prop_assert!(host.jobs[1].overtaken <= 8, "overtaken {} times", host.jobs[1].overtaken);
    }

    /// Every job wants the same binary, so that none passes another to save a download.
    #[test]
    fn users_take_turns_and_the_jobs_of_each_keep_their_order(users in vec(0..3u32, 2..40)) {
        let orders = users.iter().map(|&user| Order { user, ..single(0) });
        let mut host = Host::new(1, orders.collect());
        for job in 0..users.len() {
            host.step(job);
        }
        host.run_to_the_end();
        for user in 0..3 {
            let own = Vec::from_iter((0..users.len()).filter(|&turn| users[host.turns[turn]] == user));
            prop_assert!(own.iter().map(|&turn| host.turns[turn]).is_sorted());
            // The holder and the first waiter stay ahead, and then each round has one job of each user.
            for (round, turn) in own.into_iter().enumerate() {
                prop_assert!(turn < 2 + 3 * (round + 1), "turns: {:?}", host.turns);
            }
        }
    }

    #[test]
    fn a_job_for_several_cards_is_never_overtaken(
        orders in vec(order(3), 1..12),
        events in vec(any::<prop::sample::Index>(), 0..80),
    ) {
        let mut host = Host::new(3, orders);
        for job in events {
            host.step(job.index(host.jobs.len()));
        }
        host.run_to_the_end();
        for job in host.jobs.iter().filter(|job| job.order.count > 1) {
            prop_assert_eq!(job.overtaken, 0);
        }
    }
}

#[test]
fn a_job_out_of_time_is_told_whether_the_card_was_only_busy() {
    let mut host = Host::new(1, vec![single(0), single(1)]);
    host.step(0);
    assert!(matches!(host.decide(1, false), (Allocation { is_busy: true, .. }, Decision::GiveUp)));
    host.devices[0].state = State::NotReady;
    assert!(matches!(host.decide(1, false), (Allocation { is_busy: false, .. }, Decision::GiveUp)));
    assert!(matches!(host.decide(1, true), (_, Decision::Wait(_))));
    host.devices[0].banned = Some("banned".into());
    assert!(matches!(host.decide(1, true), (Allocation { is_busy: false, .. }, Decision::GiveUp)));
}
