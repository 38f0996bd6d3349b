//! Logins to a world that is full.

use tickmesh_proto::admin::account_service_client::AccountServiceClient;
use tickmesh_proto::admin::{IssueTokenRequest, IssueTokenResponse};
use tokio::task::JoinSet;
use tonic::Request;
use tonic::transport::Endpoint;

use crate::harness::*;
use crate::player::{Player, token};

/// Logs these in, and then leaves the world room for only one.
fn fill<const N: usize>(control: &Control, names: [&str; N]) -> [Player; N] {
    let players = names.map(|name| Player::join(control, "field", name));
    control.admin("settings --world-capacity 1");
    wait("the count", || control.admin("status")["players"] == N);
    players
}

/// Asks for tokens as a backend that waits does, all at once, and of each replica in turn.
fn ask_at_once(replicas: &[&Control], names: &[String]) -> Vec<IssueTokenResponse> {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut clients = Vec::new();
        for replica in replicas {
            let endpoint = Endpoint::from_shared(replica.0.clone()).unwrap();
            clients.push(AccountServiceClient::new(endpoint.connect().await.unwrap()));
        }
        let mut calls = JoinSet::new();
        for (index, name) in names.iter().enumerate() {
            let mut client = clients[index % clients.len()].clone();
            let mut request = Request::new(IssueTokenRequest {
                account_id: name.clone(),
                character_name: name.clone(),
                wait_in_queue: true,
                ..IssueTokenRequest::default()
            });
            request.metadata_mut().insert("authorization", format!("Bearer {KEY}").parse().unwrap());
            calls.spawn(async move { client.issue_token(request).await.unwrap().into_inner() });
        }
        calls.join_all().await
    })
}

fn ask(control: &Control, name: &str) -> IssueTokenResponse {
    ask_at_once(&[control], &[name.to_owned()]).remove(0)
}

/// Waits until these have the first places, in this order. New ones join in this order.
#[track_caller]
fn stand_in_line(control: &Control, names: &[&str]) {
    wait("the places", || {
        let answers: Vec<_> = names.iter().map(|name| ask(control, name)).collect();
        assert!(answers.iter().all(|it| it.token.is_empty() && it.retry_after_s > 0), "one did not have to wait");
        answers.iter().map(|it| it.queue_place as usize).eq(1..=names.len())
    });
}

/// Waits for a character's turn, while those behind it ask sooner.
#[track_caller]
fn enter(control: &Control, name: &str, behind: &[&str]) -> Player {
    let issued = until("its turn", || {
        assert!(behind.iter().all(|other| ask(control, other).token.is_empty()), "{name} was overtaken");
        Some(ask(control, name)).filter(|it| it.queue_place == 0)
    });
    let player = Player::connect("field", (issued.token, issued.character_id));
    player.plays();
    player
}

#[track_caller]
fn wait_until_saved_as_gone(control: &Control, character: u64) {
    wait("its last save", || control.admin(&format!("character {character}"))["in_session"] == false);
}

fn burst(replicas: &[&Control]) {
    let names: Vec<_> = (0..60).map(|index| format!("player-{index}")).collect();
    let tokens = |answers: &[IssueTokenResponse]| answers.iter().filter(|it| !it.token.is_empty()).count();
    wait("10 tokens and 50 places", || {
        let answers = ask_at_once(replicas, &names);
        assert!(tokens(&answers) <= 10, "{} got in", tokens(&answers));
        let mut places: Vec<_> = answers.iter().map(|it| it.queue_place).collect();
        places.sort_unstable();
        places.into_iter().eq([0_u32; 10].into_iter().chain(1..=50))
    });
}

#[test]
fn players_enter_in_order_and_nobody_jumps_the_queue() {
    let folder = tempfile::tempdir().unwrap();
    let (dev, control) = dev(folder.path(), "--world field");
    let [ada] = fill(&control, ["ada"]);
    stand_in_line(&control, &["bo", "cy", "di"]);
    wait("the gauge", || dev.metric("control_login_queue") == 3.0);

    drop(ada);
    wait("the others to move up", || ["cy", "di"].map(|name| ask(&control, name).queue_place) == [1, 2]);
    assert!(control.try_admin("token eve eve").unwrap_err().contains("ResourceExhausted"));
    let bo = enter(&control, "bo", &["di", "cy"]);
    stand_in_line(&control, &["cy", "di"]);

    drop(bo);
    enter(&control, "cy", &["di"]);
}

#[test]
fn a_burst_gets_no_more_tokens_than_there_are_slots() {
    let folder = tempfile::tempdir().unwrap();
    let (_dev, control) = dev(folder.path(), "--world field --world-capacity 10");
    burst(&[&control]);
}

#[test]
fn a_session_skips_the_queue_and_a_lost_connection_goes_to_the_front_but_a_logout_does_not() {
    let folder = tempfile::tempdir().unwrap();
    let (_dev, control) = dev(folder.path(), "--world field");
    let [ada, bo, _cy] = fill(&control, ["ada", "bo", "cy"]);
    stand_in_line(&control, &["di"]);
    assert!(!ask(&control, "cy").token.is_empty() && !token(&control, "cy").0.is_empty());

    let left = bo.id;
    drop(bo);
    wait_until_saved_as_gone(&control, left);
    // Its frames stop while its seat is held.
    let _frozen = ada.seat();
    control.admin("settings --grace 3s");
    wait_until_saved_as_gone(&control, ada.id);

    assert!(ask(&control, "bo").token.is_empty());
    stand_in_line(&control, &["ada", "di", "bo"]);
}

#[test]
fn the_queue_outlasts_a_restart_and_those_who_were_playing_go_first() {
    let folder = tempfile::tempdir().unwrap();
    let (mut before, control) = dev(folder.path(), "--world field");
    let _players = fill(&control, ["ada", "bo"]);
    stand_in_line(&control, &["cy", "di"]);

    before.terminate();
    let (_after, control) = dev(folder.path(), "--world field");

    let _ada = enter(&control, "ada", &[]);
    assert!(["di", "cy", "bo"].iter().all(|name| ask(&control, name).token.is_empty()));
    stand_in_line(&control, &["bo", "cy", "di"]);
}

#[test]
fn admin_token_and_bots_wait_for_a_full_zone() {
    let folder = tempfile::tempdir().unwrap();
    let (dev, control) = dev(folder.path(), "--world field --zone-capacity 1");
    let _ada = enter(&control, "ada", &[]);

    let mut waiter = Process::start(&mut control.command("--json token bo bo --queue"));
    assert_eq!(waiter.logged("queue_place"), 1);
    let flags = "--world field --count 3 --duration 5m --json --queue";
    let bots = Process::start(&mut keyed(&format!("bots --control {} {flags}", control.0)));
    wait("the bots to queue", || dev.metric("control_login_queue") == 4.0);

    control.admin("settings --zone-capacity 5");
    assert!(waiter.exit().success() && !waiter.text("token").is_empty());
    wait("the bots to play", || {
        let players = control.list("players");
        players.iter().filter(|it| it["netcode"]["buffer_ticks"].as_u64() > Some(0)).count() == 4
    });
    assert_eq!(counts(&bots.report(), ["connected", "disconnects"]), [3, 0]);
}

#[test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
fn two_replicas_keep_one_queue() {
    let mut site = Site::new();
    site.flags = "--world field".into();
    let (first, _replica, _zones, _gateways) = site.start(1, 1);
    first.admin("settings --world-capacity 1");
    let other = site.control(ANY).ready();
    let second = Control(other.text("grpc"));
    wait("a gateway on both", || second.try_admin("token ada ada").is_ok());

    let ada = enter(&first, "ada", &[]);
    stand_in_line(&first, &["bo"]);
    stand_in_line(&second, &["bo", "cy"]);
    stand_in_line(&first, &["bo", "cy", "di"]);
    drop(ada);

    enter(&second, "bo", &["di", "cy"]);
}

#[test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
fn two_replicas_give_no_slot_twice() {
    let mut site = Site::new();
    site.flags = "--world field".into();
    let (first, _replica, _zones, _gateways) = site.start(1, 1);
    first.admin("settings --world-capacity 11");
    let other = site.control(ANY).ready();
    let second = Control(other.text("grpc"));
    // This takes the eleventh slot.
    wait("a gateway on both", || second.try_admin("token ada ada").is_ok());
    let _ada = enter(&first, "ada", &[]);

    burst(&[&first, &second]);
}
