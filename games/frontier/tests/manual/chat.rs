//! `docs/chat.md`.

use std::time::Duration;

use tickmesh_core::game::{
    Arrival, Context, Delivery, EntityId, Game, Harness, Kind, KindSpec, Topic, TopicSpec, World,
};

const WORLD: Topic = Topic("world");

struct Talkers;

impl Game for Talkers {
    type State = ();
    type Command = String;
    type Event = String;
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player"))]
    }

    fn topics(&self) -> Vec<TopicSpec> {
        vec![TopicSpec::new(WORLD, Duration::from_secs(5), 3)]
    }

    fn join(&self, cx: &mut Context<Self>, player: EntityId, _: Arrival) {
        cx.subscribe(player, WORLD, "", true);
    }

    fn command(&self, cx: &mut Context<Self>, player: EntityId, text: String) {
        let line = format!("{}: {text}", cx.name(player).unwrap_or_default());
        if let Err(why) = cx.publish(player, WORLD, "", &line) {
            cx.event(player, Delivery::Reliable, &why.to_string());
        }
    }
}

#[test]
fn the_world_hears_three_lines_at_once_and_the_fourth_is_refused() {
    let mut game = Harness::strict(Talkers, World::load("field:200").unwrap());
    let (ada, bo) = (game.join("ada"), game.join("bo"));

    for _ in 0..4 {
        game.command(ada, &"hello");
    }

    assert_eq!(game.events(bo), ["ada: hello"; 3]);
    assert_eq!(game.events(ada).pop().unwrap(), "you are talking too fast");
}
