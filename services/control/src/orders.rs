//! Gives an operator's order, or a game master's question, to every zone server.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use tickmesh_core::format;

use tickmesh_core::format::order::{Order, PlayerReport};
use tickmesh_core::format::question::{Answer, Question};
use tickmesh_proto::mesh::mesh_service_client::MeshServiceClient;
use tickmesh_proto::mesh::{AskRequest, ObeyRequest};
use tickmesh_service::{MAX_MESSAGE_BYTES, Secret, Transport, describe};
use tickmesh_wire::{EntityId, ServerId};
use tokio::task::JoinSet;
use tonic::transport::Channel;
use tonic::{Code, Status};

use crate::lock;
use crate::requests::unavailable;
use crate::view::{View, Views};

const TIMEOUT: Duration = Duration::from_secs(2);
/// Time for two rounds of the largest zone: the one under way, and the one that is asked for.
const SAVE_TIMEOUT: Duration = Duration::from_secs(20);
/// Longer than a player is between two zones, or a zone between two servers.
const TRANSIT: Duration = Duration::from_millis(150);
/// For what moves on just as it has been found.
const COMMAND_TRIES: u32 = 3;

/// Whether a zone server with this secret answers at a URL, within a heartbeat's patience.
pub(crate) async fn probe(transport: &Transport, secret: &Secret, url: &str) -> Result<(), String> {
    let mut client = MeshServiceClient::new(transport.endpoint(url).map_err(|error| error.0)?.connect_lazy());
    let call = client.obey(secret.sign(ObeyRequest { order: format::encode(&Order::Report(Some(EntityId(0)))) }));
    let answer = tokio::time::timeout(Duration::from_millis(500), call).await.or(Err("it does not answer"))?;
    answer.map(drop).map_err(|status| describe(&status))
}

/// The players that an order concerned, and the servers that did not answer.
#[derive(Default)]
pub(crate) struct Obeyed {
    pub(crate) players: Vec<PlayerReport>,
    pub(crate) unreachable: Vec<ServerId>,
    /// For an order to save, the entities that could not be saved.
    pub(crate) unsaved_rows: u64,
}

impl Obeyed {
    /// How many players it concerned, if every server answered.
    pub(crate) fn count(&self) -> Result<u32, Status> {
        self.count_or("it is done on the others")
    }

    /// The same for an order that is stored too.
    pub(crate) fn count_stored(&self) -> Result<u32, Status> {
        self.count_or("it is done on the others, and holds for that server's players when they return")
    }

    fn count_or(&self, otherwise: &str) -> Result<u32, Status> {
        let partly = |server| unavailable(&format!("server {server} did not answer; {otherwise}"), 3);
        self.unreachable.first().map_or(Ok(self.players.len() as u32), |server| Err(partly(server)))
    }

    /// Adds the players that an earlier order concerned.
    pub(crate) fn with_players_of(mut self, earlier: Self) -> Self {
        self.players.extend(earlier.players);
        self.players.sort_by_key(|player| player.id);
        self.players.dedup_by_key(|player| player.id);
        self
    }
}

/// The answer to a question, or else the servers that gave none.
#[derive(Default)]
pub(crate) struct Asked {
    answer: Option<Answer>,
    /// Whose that is.
    server: Option<ServerId>,
    /// Each may or may not have acted on the question.
    pub(crate) unreachable: Vec<ServerId>,
    /// Each is of a release that takes no questions.
    pub(crate) outdated: Vec<ServerId>,
}

impl Asked {
    /// Whether every server said that it has no such thing.
    fn is_denied(&self) -> bool {
        self.answer.is_none() && self.unreachable.is_empty() && self.outdated.is_empty()
    }

    /// `None` means that no server has what was asked about. `doubt` ends the error if a server was silent.
    pub(crate) fn answer_or(self, doubt: &str) -> Result<Option<Answer>, Status> {
        if let Some(server) = self.unreachable.first() {
            Err(unavailable(&format!("server {server} did not answer, {doubt}"), 3))
        } else if let Some(server) = self.outdated.first() {
            let why = format!("server {server} is of a release that does not answer game masters; upgrade it");
            Err(Status::failed_precondition(why))
        } else {
            Ok(self.answer)
        }
    }
}

/// The way to the zone servers.
pub(crate) struct Orders {
    transport: Transport,
    secret: Secret,
    views: Views,
    channels: Mutex<HashMap<ServerId, Channel>>,
}

impl Orders {
    pub(crate) fn new(transport: Transport, secret: Secret, views: Views) -> Self {
        Self { transport, secret, views, channels: Mutex::default() }
    }

    /// Drops the channels to servers that have no lease.
    pub(crate) fn forget_departed(&self, view: &View) {
        lock(&self.channels).retain(|id, _| view.cluster.servers.contains_key(id));
    }

    fn connect(&self, server: ServerId, url: &str) -> Option<MeshServiceClient<Channel>> {
        let endpoint = self.transport.endpoint(url).ok()?;
        let channel = lock(&self.channels).entry(server).or_insert_with(|| endpoint.connect_lazy()).clone();
        Some(MeshServiceClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES))
    }

    pub(crate) fn client(&self, server: ServerId) -> Option<MeshServiceClient<Channel>> {
        self.connect(server, self.views.last().directory.servers.get(&server)?)
    }

    fn clients(&self) -> Vec<(ServerId, MeshServiceClient<Channel>)> {
        let view = self.views.last();
        view.directory.servers.iter().filter_map(|(&server, url)| Some((server, self.connect(server, url)?))).collect()
    }

    pub(crate) async fn give(&self, order: &Order) -> Obeyed {
        let timeout = if matches!(order, Order::Save) { SAVE_TIMEOUT } else { TIMEOUT };
        let (mut calls, order, mut obeyed) = (JoinSet::new(), format::encode(order), Obeyed::default());
        for (server, mut client) in self.clients() {
            let request = self.secret.sign(ObeyRequest { order: order.clone() });
            calls.spawn(async move {
                let response = tokio::time::timeout(timeout, client.obey(request)).await.ok().and_then(Result::ok);
                let response = response.ok_or(server)?.into_inner();
                Ok((format::decode::<Vec<_>>(&response.players).or(Err(server))?, response.unsaved_rows))
            });
        }
        for answer in calls.join_all().await {
            match answer {
                Ok((players, unsaved_rows)) => {
                    obeyed.players.extend(players);
                    obeyed.unsaved_rows += unsaved_rows;
                }
                Err(server) => obeyed.unreachable.push(server),
            }
        }
        obeyed
    }

    /// Gives an order that does no harm twice, and again for whoever was in transit.
    pub(crate) async fn give_twice(&self, order: &Order) -> Obeyed {
        let first = self.give(order).await;
        tokio::time::sleep(TRANSIT).await;
        self.give(order).await.with_players_of(first)
    }

    /// Gives an order that concerns one player.
    pub(crate) async fn give_for_player(&self, player: EntityId, order: &Order) -> Result<PlayerReport, Status> {
        let mut obeyed = self.give(order).await;
        if obeyed.players.is_empty() {
            tokio::time::sleep(TRANSIT).await;
            obeyed = self.give(order).await;
        }
        obeyed.players.pop().ok_or_else(|| match obeyed.unreachable.first() {
            Some(server) => {
                unavailable(&format!("server {server}, which may have character {player}, did not answer"), 3)
            }
            None => Status::not_found(format!("character {player} is not in the world")),
        })
    }

    /// Asks every server, and again for what was in transit.
    pub(crate) async fn ask(&self, question: &Question) -> Asked {
        let first = self.ask_once(question, None).await;
        if !first.is_denied() {
            return first;
        }
        tokio::time::sleep(TRANSIT).await;
        self.ask_once(question, None).await
    }

    /// Gives a command only to the server that answers a harmless question, since what it is for may be on its way to
    /// another, and a command must not run twice.
    pub(crate) async fn command(&self, finder: &Question, command: &Question) -> Asked {
        let mut asked = Asked::default();
        for _ in 0..COMMAND_TRIES {
            let found = self.ask(finder).await;
            let Some(server) = found.server else { return found };
            asked = self.ask_once(command, Some(server)).await;
            if !asked.is_denied() {
                break;
            }
        }
        asked
    }

    async fn ask_once(&self, question: &Question, only: Option<ServerId>) -> Asked {
        let (mut calls, question, mut asked) = (JoinSet::new(), format::encode(question), Asked::default());
        for (server, mut client) in self.clients().into_iter().filter(|(id, _)| only.is_none_or(|only| only == *id)) {
            let request = self.secret.sign(AskRequest { question: question.clone() });
            calls.spawn(async move { (server, tokio::time::timeout(TIMEOUT, client.ask(request)).await) });
        }
        while let Some(call) = calls.join_next().await {
            let (server, outcome) = call.expect("a call does not panic, and none is aborted");
            match outcome {
                Ok(Ok(response)) => match format::decode::<Option<Answer>>(&response.get_ref().answer) {
                    // Only one zone answers, so the other servers need not be waited for.
                    Ok(Some(answer)) => {
                        return Asked { answer: Some(answer), server: Some(server), ..Asked::default() };
                    }
                    Ok(None) => {}
                    Err(_) => asked.unreachable.push(server),
                },
                Ok(Err(status)) if status.code() == Code::Unimplemented => asked.outdated.push(server),
                _ => asked.unreachable.push(server),
            }
        }
        asked
    }
}
