//! Mail with gold and a sword in it. Each character has a mailbox, whose key is its id and which holds what is sent.

use rand::RngExt;
use serde::{Deserialize, Serialize};
use tickmesh_core::game::{
    ActorContext, Collection, Cursor, EntityId, Holder, Payment, Refusal, Refused, Sender, SharedActor, UniqueId,
};

use crate::{Event, Frontier};

/// By id, and in order of arrival.
pub const LETTERS: Collection<Letter> = Collection::new("letters");
const MAX_LETTERS: u64 = 100;

/// All of its state is in its collection.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Mailbox;

/// One piece of mail.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Letter {
    /// What to take it by.
    pub id: u64,
    /// Who sent it.
    pub from: EntityId,
    /// The sender's own words: show them as text.
    pub text: String,
    /// Gold that comes with it.
    pub gold: u32,
    /// A sword that comes with it.
    pub sword: Option<UniqueId>,
}

/// What a player can ask of its own mailbox.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Message {
    /// Send a letter to the character of this name, online or not.
    Send { to: String, text: String, gold: u32, sword: Option<UniqueId> },
    /// Ask for a page of letters.
    List { after: Option<Cursor> },
    /// Take a letter with what it holds, within reach of a mailbox.
    Take { letter: u64 },
    /// Only another mailbox can send this.
    Deliver(Letter),
}

impl Letter {
    fn pass(&self, purpose: &str, from: Holder, to: Holder) -> Payment {
        let payment = Payment::new(purpose).pass(from.clone(), to.clone(), "gold", self.gold.into());
        if let Some(sword) = self.sword { payment.pass_unique(from, to, sword) } else { payment }
    }
}

impl SharedActor for Mailbox {
    type Game = Frontier;
    type Message = Message;
    const KIND: &'static str = "mailbox";

    fn handle(&mut self, cx: &mut ActorContext<Self>, message: Message) -> Result<(), Refusal> {
        match message {
            Message::Send { to, text, gold, sword } => {
                let to = match &cx.players_named(&to)?[..] {
                    [] => return Err("nobody has that name".into()),
                    [only] => only.id,
                    _ => return Err("several have that name".into()),
                };
                // The id fits a JSON number in any language.
                let letter = Letter { id: cx.rng().random_range(0..1 << 53), from: cx.player()?, text, gold, sword };
                cx.pay(letter.pass("mail", letter.from.into(), Holder::named(Self::KIND, to)))?;
                cx.tell::<Self>(to, &Message::Deliver(letter));
            }
            Message::Deliver(_) if !matches!(cx.sender(), Sender::Actor { .. }) => return Err("send it by mail".into()),
            Message::Deliver(_) if cx.row_count(LETTERS)? >= MAX_LETTERS => return Err("the mailbox is full".into()),
            Message::Deliver(letter) => cx.put(LETTERS, letter.id, cx.time().as_millis() as i64, &letter),
            Message::List { after } => {
                let letters = cx.lowest(LETTERS, after, 10)?;
                cx.event(cx.player()?, &Event::Letters(letters));
            }
            Message::Take { letter } => {
                let letter = cx.get(LETTERS, letter)?.ok_or("there is no such letter")?.value;
                cx.remove(LETTERS, letter.id);
                cx.pay(letter.pass("unpack", cx.holder(), cx.player()?.into()))?;
                cx.send(cx.player()?, &crate::Message::GotMail(letter));
            }
        }
        Ok(())
    }

    /// A letter that was not taken goes back to its sender.
    fn refused(&mut self, cx: &mut ActorContext<Self>, refused: &Refused) -> Result<(), Refusal> {
        let Some(Message::Deliver(letter)) = refused.message::<Self>() else { return Ok(()) };
        cx.event(letter.from, &Event::Refused { why: refused.why.to_string() });
        cx.pay(letter.pass("return", Holder::named(Self::KIND, &refused.key), letter.from.into()))
    }
}
