//! Parties, guilds, mail, auctions and the ranking, each as a story.

use serde_json::json;
use tickmesh_core::game::{EntityId, Harness, Holder, UniqueId, World};
use tickmesh_frontier::*;

use crate::ms;

type Game = Harness<Frontier>;

fn start() -> (Game, [EntityId; 3]) {
    let mut game = Harness::strict(Frontier, World::load("haven").unwrap());
    let players = ["Ada", "Bo", "Cy"].map(|name| game.join(name));
    game.run(ms(500));
    (game, players)
}

/// What a command leads to for its player.
fn act(game: &mut Game, player: EntityId, command: Command) -> Vec<Event> {
    game.events(player);
    game.command(player, &command);
    game.run(ms(300));
    game.events(player)
}

fn refused(why: &str) -> Vec<Event> {
    vec![Event::Refused { why: why.into() }]
}

fn give_sword(game: &mut Game, player: EntityId) -> UniqueId {
    let id = game.administer(Some(player), &json!({ "give_sword": { "damage": 9 } })).unwrap();
    serde_json::from_str(&id).unwrap()
}

#[test]
fn a_party_shows_its_members_health_and_has_a_chat_of_its_own() {
    let (mut game, [ada, bo, cy]) = start();
    act(&mut game, ada, Command::Invite { player: bo });
    assert_eq!(game.events(bo).last(), Some(&Event::Invited { party: ada }));
    assert_eq!(act(&mut game, cy, Command::JoinParty { party: ada }), refused("you are not invited"));
    act(&mut game, bo, Command::JoinParty { party: ada });
    act(&mut game, bo, Command::Hostile(true));
    game.cx().send(bo, &Message::Hurt { by: cy, damage: 30, push_m_s: Default::default() });
    game.run(ms(300));
    assert_eq!(game.events(ada).last(), Some(&Event::Party { members: vec![(ada, 100), (bo, 70)] }));

    let line = Command::Chat { channel: Channel::Party, text: "help".into() };
    assert_eq!(act(&mut game, bo, line.clone()), game.events(ada));
    assert_eq!(act(&mut game, cy, line), refused("you are in no party"));
    assert_eq!(act(&mut game, bo, Command::LeaveParty), []);
    assert_eq!(game.events(ada), [Event::Party { members: vec![(ada, 100)] }]);
}

#[test]
fn a_guilds_bank_gives_a_member_only_what_it_put_in_and_its_last_member_the_rest() {
    use guild::Message::*;
    let (mut game, [ada, bo, cy]) = start();
    let mut tell = |player, name: &str, message| act(&mut game, player, Command::Guild { name: name.into(), message });
    for (player, name) in [(ada, "Owls"), (bo, "OWLS")] {
        tell(player, name, Join);
        tell(player, name, Deposit { gold: 50 });
    }
    assert_eq!(tell(bo, "owls", Withdraw { gold: 51 }), refused("you have not put in so much"));
    assert_eq!(tell(bo, "owls", Deposit { gold: 951 }), refused("there is not enough to pay with"));
    assert_eq!(tell(cy, "owls", Withdraw { gold: 1 }), refused("you are no member"));
    assert_eq!(
        tell(bo, "owls", Withdraw { gold: 20 }),
        [Event::Guild { members: vec![ada, bo], motto: String::new(), gold: 80 }]
    );
    assert!(matches!(&tell(bo, "owls", Roster)[..], [Event::Roster { online }] if online.len() == 2));
    tell(bo, "bats", Join);
    tell(ada, "owls", Leave);
    assert_eq!([ada, bo].map(|player| game.balance(player, "gold")), [1_030, 970]);
    assert_eq!(game.actor::<guild::Guild>("bats").members, [(bo, 0)]);
}

#[test]
fn mail_waits_for_its_reader_and_comes_back_from_a_full_mailbox() {
    let (mut game, [ada, bo, _]) = start();
    let sword = give_sword(&mut game, ada);
    game.leave(bo);
    let send =
        |to: &str, sword| Command::Mail(mail::Message::Send { to: to.into(), text: "<b>".into(), gold: 1, sword });
    assert_eq!(act(&mut game, ada, send("Zed", None)), refused("nobody has that name"));
    for count in 0..100 {
        assert_eq!(act(&mut game, ada, send("bo", Some(sword).filter(|_| count == 0))), []);
    }
    assert_eq!(act(&mut game, ada, send("Bo", None)), refused("the mailbox is full"));
    assert_eq!(game.balance(ada, "gold"), 900);

    game.rejoin(bo);
    let mailbox = game.cx().entities(MAILBOX)[0];
    let place = game.cx().position(mailbox).unwrap();
    game.cx().teleport(bo, place, None);
    let Some(Event::Letters(letters)) = act(&mut game, bo, Command::Use).pop() else { panic!("no letters") };
    let (letter, take) = (letters[0].value.clone(), Command::Mail(mail::Message::Take { letter: letters[0].value.id }));
    assert_eq!(act(&mut game, bo, Command::Mail(mail::Message::Deliver(letter.clone()))), refused("send it by mail"));
    assert_eq!(act(&mut game, bo, take.clone()), [Event::GotMail(letter)]);
    assert_eq!(act(&mut game, bo, take), refused("there is no such letter"));
    assert_eq!((game.balance(bo, "gold"), game.uniques(bo)[0].id), (1_001, sword));
}

#[test]
fn an_auction_refunds_the_loser_and_finds_its_winner_even_offline() {
    use auction::Message::*;
    let (mut game, [ada, bo, cy]) = start();
    let sword = give_sword(&mut game, ada);
    let mut tell = |player, message| act(&mut game, player, Command::Auction(message));
    assert_eq!(tell(bo, List { sword, gold: 10, seconds: 5 }), refused("you have no such sword"));
    tell(ada, List { sword, gold: 10, seconds: 5 });
    let Some(Event::Lots(lots)) = tell(bo, Browse { after: None }).pop() else { panic!("no lots") };
    let lot = lots[0].value.id;
    assert_eq!([tell(bo, Bid { lot, gold: 20 }), tell(cy, Bid { lot, gold: 30 })], [[], []]);
    assert_eq!(tell(bo, Bid { lot, gold: 30 }), refused("bid more, and not on your own sword"));
    assert_eq!(tell(cy, Close { lot }), refused("it closes by itself"));
    game.leave(cy);
    game.run(ms(5_000));
    game.rejoin(cy);
    game.run(ms(300));

    assert_eq!(game.events(cy).last(), Some(&Event::Won { lot, sword }));
    assert_eq!([ada, bo, cy].map(|player| game.balance(player, "gold")), [1_030, 1_000, 970]);
    assert_eq!(game.balance(Holder::named("auctions", auction::HOUSE), "gold"), 0);
    assert_eq!(act(&mut game, cy, Command::Swords), [Event::Swords(vec![(sword, swords::Sword { damage: 9 })])]);
    assert_eq!(
        act(&mut game, ada, Command::Ranking),
        [Event::Ranking { top: vec![("Ada".into(), 30)], rank: Some(1) }]
    );
}
