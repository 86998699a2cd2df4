//! The clients of each card's DRM driver, found through the files that processes have open.

use std::collections::{BTreeMap, HashSet};
use std::time::Instant;

use super::fdinfo::Account;
use super::files::Files;
use crate::backend::owners::is_a_probe;
use crate::model::Reading;
use crate::os::{self, Holder, Identity, SysPath};

/// These open a card for the display's server, and keep the descriptor that they hand over.
const SESSION_MANAGERS: [&str; 5] = ["systemd", "systemd-logind", "elogind", "elogind-daemon", "seatd"];

pub struct Client {
    pub pid: u32,
    pub identity: Identity,
    /// Whether its process also uses KFD, AMD's compute driver.
    pub has_kfd: bool,
    /// The name of the node that it opened.
    pub node: String,
    pub fdinfo: SysPath,
    pub account: Account,
    pub read_at: Instant,
}

pub struct Clients {
    /// Those of each card, in the order of the cards. A client that several processes share is there once.
    pub by_card: Vec<Vec<Client>>,
    /// Whether every process of the machine could be seen.
    pub are_all: bool,
}

impl Clients {
    /// `of_kfd` has the IDs of the processes that KFD knows.
    pub fn find(cards: &[&Files], of_kfd: &HashSet<u32>) -> Reading<Clients> {
        let holders = os::find_holders()?;
        let nodes: Vec<Vec<String>> = cards.iter().map(|files| files.drm_nodes()).collect();
        let card_with = |node: &String| nodes.iter().position(|own| own.contains(node));
        let mut by_card: Vec<Vec<Client>> = cards.iter().map(|_| Vec::new()).collect();
        for Holder { pid, has_kfd, files } in holders.seen {
            let identity = os::identify(pid);
            // Reading an account wakes an xe card.
            for file in files.into_iter().filter(|file| card_with(&file.node).is_none_or(|at| cards[at].is_awake())) {
                let Ok(text) = file.fdinfo.text() else { continue };
                let (account, read_at) = (Account::parse(&text), Instant::now());
                let by_address = cards.iter().position(|card| account.address.is_some_and(|at| card.has_function(at)));
                if let Some(card) = by_address.or_else(|| card_with(&file.node).filter(|_| account.address.is_none())) {
                    let (identity, node, fdinfo) = (identity.clone(), file.node, file.fdinfo);
                    by_card[card].push(Client { pid, identity, has_kfd, node, fdinfo, account, read_at });
                }
            }
        }
        let by_card = by_card.into_iter().map(|clients| each_once(clients, of_kfd)).collect();
        Ok(Clients { by_card, are_all: !holders.may_be_more })
    }
}

/// A child inherits its parent's clients. Each is given to the process that most likely opened it.
fn each_once(clients: Vec<Client>, of_kfd: &HashSet<u32>) -> Vec<Client> {
    let mut sharing: BTreeMap<_, Vec<Client>> = BTreeMap::new();
    for client in clients {
        // Old kernels give no number, and nothing to count twice.
        let number = client.account.client.ok_or(client.pid);
        sharing.entry((client.account.address, number)).or_default().push(client);
    }
    let owner = |sharers: Vec<Client>| {
        let is_manager =
            |client: &Client| client.identity.name.as_deref().is_some_and(|name| SESSION_MANAGERS.contains(&name));
        let pids: HashSet<u32> = sharers.iter().filter(|client| !is_manager(client)).map(|client| client.pid).collect();
        sharers.into_iter().min_by_key(|client| {
            let has_inherited = client.identity.parent.is_some_and(|parent| pids.contains(&parent));
            (is_a_probe(&client.identity), is_manager(client), has_inherited, !of_kfd.contains(&client.pid), client.pid)
        })
    };
    sharing.into_values().filter_map(owner).collect()
}
