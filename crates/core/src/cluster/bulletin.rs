//! Gets the directory from control to the servers. A heartbeat names the one that its server has, by its hash, and is
//! answered with the changes since. So it does not matter which replica answers, or whether an answer is lost.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use ring::digest::{SHA256, digest};

use crate::format;
use crate::format::changes::Changes;
use crate::format::directory::Directory;

/// A server that is more changes behind than this gets the whole.
const MAX_CHANGES: usize = 32;

/// The answer to one heartbeat.
#[derive(Debug, Clone)]
pub struct Bulletin {
    /// Of the directory that it leads to. Release 1 gives zero.
    pub hash: u64,
    /// The directory, or else nothing.
    pub whole: Bytes,
    /// To apply in order.
    pub changes: Vec<Bytes>,
}

impl Bulletin {
    /// What it takes to send.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.hash) + self.whole.len() + self.changes.iter().map(Bytes::len).sum::<usize>()
    }
}

/// Control's newest directory, and the changes that led to it.
#[derive(Default, Clone)]
pub struct Bulletins {
    directory: Arc<Directory>,
    whole: Bytes,
    hash: u64,
    /// Each with the hash of the directory before it.
    changes: VecDeque<(u64, Bytes)>,
}

impl Bulletins {
    /// The newest.
    pub fn directory(&self) -> &Arc<Directory> {
        &self.directory
    }

    /// Takes the directory as it is now.
    pub fn update(&mut self, directory: Directory) {
        if self.hash != 0 && *self.directory == directory {
            return;
        } else if self.hash != 0 {
            self.changes.drain(..(self.changes.len() + 1).saturating_sub(MAX_CHANGES));
            self.changes.push_back((self.hash, format::encode(&Changes::between(&self.directory, &directory))));
        }
        self.whole = format::encode(&directory);
        let hash = digest(&SHA256, &self.whole).as_ref().first_chunk().copied().expect("a digest is longer");
        self.hash = u64::from_le_bytes(hash).max(1);
        self.directory = directory.into();
    }

    /// For a server that has the directory of this hash, or none.
    pub fn since(&self, hash: u64) -> Bulletin {
        let first = self.changes.iter().rposition(|(before, _)| *before == hash);
        let first = if hash == self.hash { Some(self.changes.len()) } else { first };
        let changes = first.map(|first| self.changes.range(first..).map(|(_, it)| it.clone()).collect::<Vec<_>>());
        match changes.filter(|all| all.iter().map(Bytes::len).sum::<usize>() < self.whole.len()) {
            Some(changes) => Bulletin { hash: self.hash, whole: Bytes::new(), changes },
            None => Bulletin { hash: self.hash, whole: self.whole.clone(), changes: Vec::new() },
        }
    }
}

/// One server's copy of the directory.
#[derive(Default)]
pub struct Subscriber {
    directory: Arc<Directory>,
    hash: u64,
}

impl Subscriber {
    /// For the next heartbeat.
    pub fn hash(&self) -> u64 {
        self.hash
    }

    /// Takes the answer to it, and returns the directory. After an error, the next answer is the whole.
    pub fn handle_bulletin(&mut self, bulletin: &Bulletin) -> Result<Arc<Directory>, String> {
        self.hash = 0;
        if !bulletin.whole.is_empty() {
            self.directory = Arc::new(format::decode(&bulletin.whole)?);
        }
        for changes in &bulletin.changes {
            format::decode::<Changes>(changes)?.apply(Arc::make_mut(&mut self.directory));
        }
        self.hash = bulletin.hash;
        Ok(self.directory.clone())
    }
}

#[cfg(test)]
mod tests {
    use tickmesh_wire::ZoneId;

    use super::*;
    use crate::format::Epoch;
    use crate::format::directory::Placement;
    use crate::format::layout::Layout;

    fn directory(step: u64) -> Directory {
        let placement = Placement { map: 0, server: None, epoch: Epoch::default(), target: None };
        Directory {
            zones: (step..step + 500).map(|id| (ZoneId(id), placement)).collect(),
            layouts: Arc::new([(ZoneId(step / 2), Layout::whole(ZoneId(step / 2)))].into()),
            revision: step / 3,
            ..Directory::default()
        }
    }

    #[test]
    fn a_server_gets_the_changes_from_any_replica_unless_it_is_too_far_behind() {
        for (interval, gets_changes) in [(1, true), (32, true), (33, false)] {
            let (mut replicas, mut server) = ([Bulletins::default(), Bulletins::default()], Subscriber::default());
            for step in 0..100 {
                replicas.iter_mut().for_each(|replica| replica.update(directory(step)));
                if step % interval == 0 {
                    let bulletin = replicas[(step / interval % 2) as usize].since(server.hash());
                    assert_eq!(bulletin.whole.is_empty(), gets_changes && step > 0);
                    assert_eq!(*server.handle_bulletin(&bulletin).unwrap(), directory(step));
                }
            }
        }
    }
}
