//! Answers a game master's questions.

use crate::format::question::{Answer, EntityReport, Question};
use crate::persistence::describe;
use crate::simulation::{Entity, Recorded, Simulation};

pub(super) fn answer(question: &Question, simulation: &mut Recorded) -> Option<Answer> {
    let here = simulation.site().id();
    match question {
        Question::CommandEntity(id, json) if simulation.scene().own(*id).is_some() => {
            Some(Answer::Command(simulation.administer(Some(*id), json)))
        }
        Question::CommandZone(zone, json) if *zone == here => Some(Answer::Command(simulation.administer(None, json))),
        Question::Entity(id) => Some(Answer::Entities(vec![report(simulation.scene().own(*id)?, simulation, true)])),
        Question::Entities { zone, kind, after, limit } if *zone == here => {
            let is_of_kind =
                |it: &Entity| kind.as_ref().is_none_or(|kind| *kind == simulation.rules().kind(it.kind).kind.0);
            let present = simulation.scene().iter_all_own().filter(|entity| entity.returns_at.is_none());
            let mut found: Vec<_> =
                present.filter(|it| it.id > *after && is_of_kind(it)).map(|it| (it.id, it)).collect();
            // There may be 250,000, and this runs on the zone's thread.
            if found.len() > *limit {
                found.select_nth_unstable_by_key(*limit, |(id, _)| *id);
                found.truncate(*limit);
            }
            found.sort_unstable_by_key(|(id, _)| *id);
            Some(Answer::Entities(found.into_iter().map(|(_, entity)| report(entity, simulation, false)).collect()))
        }
        _ => None,
    }
}

fn report(entity: &Entity, simulation: &Simulation, has_state: bool) -> EntityReport {
    describe(entity, simulation.rules(), simulation.site().id(), &simulation.site().map().name, has_state)
}
