//! A player's actor, which owns its session.

use std::cell::{Cell, RefCell, RefMut};
use std::rc::Rc;
use std::time::Instant;

use actix::{Actor, Addr, Context, Handler, Message};
use smallvec::SmallVec;
use tickmesh_core::session::{Ending, Mail, Session, Workspace};
use tokio::sync::Notify;

use crate::busy::BusyTime;

/// The workspace of a group's actors, which are all on one thread, and the count of the turns that they owe.
pub(crate) struct Shared {
    workspace: RefCell<Workspace>,
    turns_left: Cell<usize>,
    done: Notify,
    busy: BusyTime,
}

impl Shared {
    pub(crate) fn new(workspace: Workspace, busy: BusyTime) -> Rc<Self> {
        Rc::new(Self { workspace: RefCell::new(workspace), turns_left: Cell::new(0), done: Notify::new(), busy })
    }

    pub(crate) fn workspace(&self) -> RefMut<'_, Workspace> {
        self.workspace.borrow_mut()
    }

    /// Waits until every actor has had the turn that it was given.
    pub(crate) async fn finish_turns(&self) {
        while self.turns_left.get() > 0 {
            self.done.notified().await;
        }
    }
}

struct PlayerActor {
    /// Until it ends.
    session: Option<Box<Session>>,
    shared: Rc<Shared>,
}

struct Turn {
    mail: SmallVec<[Mail; 1]>,
    ending: Option<Ending>,
}

/// A group's way to a player's actor, which stops when this is dropped. Mail waits here for the actor's turn, since
/// waking an actor for a packet costs more than handling it.
pub(crate) struct PlayerHandle {
    actor: Addr<PlayerActor>,
    mail: SmallVec<[Mail; 1]>,
}

impl PlayerHandle {
    pub(crate) fn start(session: Box<Session>, shared: Rc<Shared>) -> Self {
        Self { actor: PlayerActor { session: Some(session), shared }.start(), mail: SmallVec::new() }
    }

    pub(crate) fn push(&mut self, mail: Mail) {
        self.mail.push(mail);
    }

    pub(crate) fn has_mail(&self) -> bool {
        !self.mail.is_empty()
    }

    /// With an ending, it is the last.
    pub(crate) fn give_turn(&mut self, ending: Option<Ending>, shared: &Shared) {
        shared.turns_left.update(|turns| turns + 1);
        self.actor.do_send(Turn { mail: std::mem::take(&mut self.mail), ending });
    }
}

impl Message for Turn {
    type Result = ();
}

impl Actor for PlayerActor {
    type Context = Context<Self>;
}

impl Handler<Turn> for PlayerActor {
    type Result = ();

    fn handle(&mut self, turn: Turn, _: &mut Context<Self>) {
        // Turn by turn, since other zones' actors run on this thread in between.
        let start = Instant::now();
        if let Some(mut session) = self.session.take() {
            let workspace = &mut self.shared.workspace();
            for mail in turn.mail {
                session.handle_mail(mail, workspace);
            }
            match turn.ending {
                Some(ending) => session.end(ending, workspace),
                None => self.session.insert(session).take_turn(workspace),
            }
        }
        self.shared.busy.add_since(start);
        self.shared.turns_left.update(|turns| turns - 1);
        if self.shared.turns_left.get() == 0 {
            self.shared.done.notify_one();
        }
    }
}
