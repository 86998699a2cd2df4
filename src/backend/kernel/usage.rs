//! The last part of the probe: who uses the GPUs of the DRM drivers, and how much.

use std::collections::HashSet;

use super::clients::{Client, Clients};
use super::files::Files;
use super::intel;
use super::processes::{self, PROCESS_KEYS, Used};
use super::samples::{self, SAMPLED_KEYS, Sample};
use crate::backend::owners::Owners;
use crate::backend::reporter::{DeviceSink, Reporter};
use crate::model::{KeyInfo, Missing, Reading};
use crate::os;

/// A card, with the numbers of its partitions in the order of its KFD nodes.
pub struct Listed<'a> {
    pub sink: DeviceSink<'a>,
    pub files: Files<'a>,
    pub partitions: Vec<u32>,
}

pub fn put(reporter: &Reporter, cards: &[&Listed]) {
    let (of_processes, sampled) = (reporter.wanted(PROCESS_KEYS), reporter.wanted(SAMPLED_KEYS));
    let is_sampled = |card: &Listed| reporter.request.samples && card.files.is_driven_by(intel::DRIVERS);
    for card in cards.iter().filter(|card| card.files.is_driven_by(intel::DRIVERS) && !is_sampled(card)) {
        sampled.iter().for_each(|key| card.sink.send(key, Err(Missing::needs_samples())));
    }
    let is_asked_about = |card: &&Listed| !of_processes.is_empty() || (is_sampled(card) && !sampled.is_empty());
    if !cards.iter().any(is_asked_about) {
        return;
    }

    reporter.announce("a read of /proc");
    let of_kfd = os::kfd_processes().map(|directory| directory.numbered()).unwrap_or_default();
    let kfd_pids: HashSet<u32> = of_kfd.iter().map(|(pid, _)| *pid).collect();
    let all = Clients::find(&cards.iter().map(|card| &card.files).collect::<Vec<_>>(), &kfd_pids);
    let clients_of = |position: usize| match &all {
        _ if !cards[position].files.is_awake() => Err(Missing::asleep()),
        Ok(all) => Ok(&all.by_card[position][..]),
        Err(reason) => Err(reason.clone()),
    };
    let to_sample = (0..cards.len()).filter(|&position| is_sampled(cards[position]) && !sampled.is_empty());
    put_samples(to_sample.map(|position| (cards[position], clients_of(position))), &sampled);

    let (owners, sees_all) = (Owners::new(reporter), all.as_ref().is_ok_and(|all| all.are_all));
    for (position, card) in cards.iter().enumerate() {
        let (clients, kfd_nodes) = (clients_of(position).map(Vec::from_iter), &card.files.card.kfd_nodes[..]);
        let whole = Used { clients, sees_all, kfd_nodes, of_kfd: &of_kfd, owners: &owners };
        processes::put(card.sink, &whole, &of_processes);
        for (&number, node) in card.partitions.iter().zip(kfd_nodes) {
            let is_its_own = |client: &&Client| node.render_node().is_some_and(|path| path.ends_with(&client.node));
            let clients = whole.clients.clone().map(|clients| clients.into_iter().filter(is_its_own).collect());
            let partition = Used { clients, kfd_nodes: std::slice::from_ref(node), ..whole };
            processes::put(card.sink.subdevice(number), &partition, &of_processes);
        }
    }
}

fn put_samples<'a>(cards: impl Iterator<Item = (&'a Listed<'a>, Reading<&'a [Client]>)>, keys: &[&KeyInfo]) {
    let taken: Vec<_> = cards.map(|(card, clients)| (card.sink, Sample::take(&card.files, clients))).collect();
    if taken.iter().any(|(_, sample)| sample.is_worth_a_wait()) {
        std::thread::sleep(samples::WAIT);
    }
    for (sink, sample) in &taken {
        sink.reporter.announce("a read of /proc");
        samples::put(*sink, sample, keys);
    }
}
