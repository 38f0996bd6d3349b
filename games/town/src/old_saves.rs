//! The test of an old save in `docs/testing.md`.

use std::error::Error;

use tickmesh::game::{Harness, World};

use crate::Town;

#[test]
fn an_exported_veteran_keeps_its_quests() -> Result<(), Box<dyn Error>> {
    let mut earlier = Harness::strict(Town, World::load("town.toml")?);
    let ada = earlier.join("ada");
    earlier.cx().state_mut(ada).unwrap().quest.done = 3;
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("veteran.bin");
    std::fs::write(&file, earlier.export(ada).unwrap())?;

    let mut game = Harness::strict(Town, World::load("town.toml")?);
    let veteran = game.import(&std::fs::read(file)?)?;
    assert_eq!(game.cx().state(veteran).unwrap().quest.done, 3);
    Ok(())
}
