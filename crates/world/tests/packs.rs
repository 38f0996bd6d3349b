//! Packed worlds, the game data that they carry, and what differs between two.

mod folder;

use folder::{COURTYARD_OBJ, COURTYARD_TOML, FLOOR_OBJ, Folder};
use serde::Deserialize;
use tickmesh_world::{MAX_PACK_BYTES, Pack, World};

fn parse(text: &str) -> World {
    World::parse(
        &format!("level.builtin = 'field:40'\nspawns = [{{ position = [9, 0, 9] }}]\n{text}"),
        "test.toml".as_ref(),
    )
    .unwrap()
}

fn courtyard(folder: &Folder) -> World {
    folder.write("courtyard.obj", COURTYARD_OBJ);
    folder.load("courtyard.toml", COURTYARD_TOML)
}

#[test]
fn a_pack_holds_the_whole_world_and_packs_to_the_same_bytes() {
    let builtins = ["frontier", "haven", "field"].map(|name| World::load(name).unwrap());
    for world in builtins.into_iter().chain([courtyard(&Folder::new())]) {
        let pack = world.pack().unwrap();
        let opened = Folder::new().load("any name.PACK", pack.bytes());
        assert_eq!(opened.changes_from(&world), [""; 0]);
        assert_eq!((opened.level_version(), opened.pack_id()), (world.level_version(), Some(pack.id())));
        assert_eq!(opened.pack().unwrap().bytes(), pack.bytes());
        assert!(opened.maps.iter().zip(&world.maps).all(|(a, b)| a.level.triangles().eq(b.level.triangles())));
    }
}

#[test]
fn a_packs_name_does_not_depend_on_the_folder_or_on_line_ends() {
    let other = Folder::new();
    other.write("courtyard.obj", COURTYARD_OBJ.replace('\n', "\r\n"));
    let saved_on_windows = other.load("w.toml", COURTYARD_TOML.replace('\n', "\r\n"));
    assert_eq!(saved_on_windows.pack().unwrap().id(), courtyard(&Folder::new()).pack().unwrap().id());
}

#[test]
fn a_pack_that_is_cut_or_altered_anywhere_is_refused_with_the_cause() {
    let (folder, pack) = (Folder::new(), parse("").pack().unwrap());
    let whole = pack.bytes().to_vec();
    for at in 0..whole.len() {
        assert!(World::from_pack(&whole[..at]).unwrap_err().to_string().contains("cut short"), "{at}");
        let mut altered = whole.clone();
        altered[at] ^= 4;
        let why = World::from_pack(&altered).unwrap_err().to_string();
        assert!(at < 16 || why.contains("altered"), "{at}: {why}");
    }
    folder.refuses("w.pack", &whole[..100], &["cut short, at 100 bytes of"]);
    folder.refuses("w.pack", [&whole[..], b"\n"].concat(), &["altered"]);
    folder.refuses("w.pack", FLOOR_OBJ, &["no pack", "world pack"]);
    folder.refuses("w.pack", [&whole[..11], &[2], &whole[12..]].concat(), &["format 2", "update"]);
}

#[test]
fn a_pack_past_the_limit_is_refused_unread() {
    let (folder, pack) = (Folder::new(), parse("").pack().unwrap());
    let path = folder.write("w.pack", pack.bytes());
    std::fs::File::options().write(true).open(&path).unwrap().set_len(MAX_PACK_BYTES + 1).unwrap();
    assert!(World::load(&path).unwrap_err().to_string().contains("256 MiB"));
    folder.refuses("w.pack", [&pack.bytes()[..12], &[255; 4], &pack.bytes()[16..]].concat(), &["256 MiB"]);
}

#[test]
fn a_good_checksum_does_not_let_an_unsound_world_in() {
    type Spoil = fn(&mut World);
    let spoilers: [(Spoil, &str); 4] = [
        (|world| world.maps[0].spawns.clear(), "0 spawn points"),
        (|world| world.maps[0].spawns[0].position.x = f32::NAN, "a spawn point"),
        (|world| world.tuning.radius_m = -1.0, "radius_m"),
        (|world| world.maps.push(world.maps[0].clone()), "one name"),
    ];
    for (spoil, cause) in spoilers {
        let mut world = parse("");
        spoil(&mut world);
        let why = world.pack().unwrap().open().unwrap_err().to_string();
        assert!(why.contains("no sound world") && why.contains(cause), "{why}");
    }
    assert!(Pack::seal(b"not MessagePack").open().unwrap_err().to_string().contains("no sound world"));
}

#[derive(Debug, PartialEq, Deserialize)]
struct Tables {
    prices: Prices,
    loot: Vec<String>,
    wolf: Prices,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Prices {
    sword: u32,
}

#[test]
fn game_data_comes_from_the_world_file_and_from_files_and_travels_in_the_pack() {
    let folder = Folder::new();
    folder.write("data/loot.JSON", "\u{feff}[\"pelt\", \"зуб\"]\r\n");
    folder.write("wolf.toml", "\u{feff}\r\nsword = 2\r\n");
    let text = "level.builtin = 'field'\ndata_files = ['data/loot.JSON', 'wolf.toml']\n[data.prices]\nsword = 7";
    let world = folder.load("w.toml", text).pack().unwrap().open().unwrap();
    let expected =
        Tables { prices: Prices { sword: 7 }, loot: vec!["pelt".into(), "зуб".into()], wolf: Prices { sword: 2 } };
    assert_eq!(*world.data.read::<Tables>().unwrap(), expected);
    assert_eq!(world.level_version(), World::load("field").unwrap().level_version());
}

#[test]
fn bad_game_data_is_refused_with_its_place() {
    let why = |text| parse(text).data.read::<Prices>().unwrap_err().to_string();
    assert!(why("data.sword = -1").contains("sword: invalid value"), "{}", why("data.sword = -1"));
    assert!(why("data.swrod = 1").contains("`swrod`, which the game does not know"));
    assert!(!why("").contains("bare level"));
    let bare = Folder::new().load("level.obj", FLOOR_OBJ).data.read::<Prices>().unwrap_err().to_string();
    assert!(bare.contains("level.obj: the game data") && bare.contains("`sword`; a bare level has no data"), "{bare}");

    let (folder, listing) = (Folder::new(), |files| format!("level.builtin = 'field'\ndata_files = [{files}]"));
    folder.write("a.toml", "x = 1\ny = ");
    folder.write("b.json", "{\n,}");
    folder.write("c.csv", "1,2");
    folder.write("big.json", format!("\"{}\"", "x".repeat(16 << 20)));
    folder.write("d.json", "1");
    folder.refuses("w.toml", listing("'a.toml'"), &[":2:", "a.toml", "line 2"]);
    folder.refuses("w.toml", listing("'b.json'"), &["b.json", "line 2"]);
    folder.refuses("w.toml", listing("'c.csv'"), &["c.csv", ".toml or .json"]);
    folder.refuses("w.toml", listing("'big.json'"), &["big.json", "16 MiB"]);
    folder.refuses("w.toml", listing("'gone.json'"), &["gone.json"]);
    folder.refuses("w.toml", listing("'d.json', 'd.json'"), &["another table named \"d\""]);
    folder.refuses("w.toml", "level.builtin = 'field'\n[data]\nx = nan", &["`x` is NaN"]);
}

#[test]
fn the_changes_between_two_worlds_are_named() {
    let before = parse("doors = [{ name = 'gate', min = [0, 0, 0], max = [1, 2, 1] }]\ndata = { a = 1, b = 2 }");
    let after = parse(
        "movement.walk_speed_m_s = 9\ndata = { a = 1, b = 3 }\nmaps.isle.level.builtin = 'field:10'
        markers = [{ name = 'well', id = 'old well', position = [1, 0, 1] }]",
    );
    let speed = format!("walk_speed_m_s goes from {} to 9", before.tuning.walk_speed_m_s);
    let expected = [
        &speed,
        r#"maps added: "isle""#,
        r#"map "main": doors removed: "gate""#,
        r#"map "main": markers added: "old well""#,
        "data b goes from 2 to 3",
    ];
    assert_eq!(after.changes_from(&before), expected);
}

#[test]
fn a_table_is_named_as_changed_unless_all_of_its_changes_are_listed() {
    let changes = |before: &str, after: &str| parse(after).changes_from(&parse(before));
    let (named, bite) = (r#"data changed: "ghoul""#, "data ghoul.bite goes from 10 to 12");
    assert_eq!(changes("data.ghoul.bite = 10", "data.ghoul.bite = 12"), [bite]);
    assert_eq!(changes("data.ghoul.bite = 10", "data.ghoul = { bite = 12, claw = 1 }"), [named, bite]);
    assert_eq!(changes("data.ghoul.loot = [1]", "data.ghoul.loot = [2]"), [named]);

    let nine = |value: u32| (0..9).map(|key| format!("data.ghoul.{key} = {value}\n")).collect::<String>();
    let many = changes(&nine(1), &nine(2));
    assert!(many[0] == named && many.len() == 1 + 8, "{many:?}");
}

#[test]
fn game_data_from_several_files_takes_at_most_16_mib_in_all() {
    let (folder, text) = (Folder::new(), "level.builtin = 'field'\ndata_files = ['a.json', 'b.json']");
    let write = |name: &str, letters: usize| folder.write(name, format!("\"{}\"", "x".repeat(letters)));
    let room = (8 << 20) - r#"{"a":"","b":""}"#.len();
    write("a.json", 8 << 20);
    write("b.json", room);
    assert_eq!(folder.load("w.toml", text).data.to_json().len(), 16 << 20);
    write("b.json", room + 1);
    folder.refuses("w.toml", text, &["the game data", "over 16 MiB as JSON"]);
}

#[test]
fn a_sentence_of_changes_has_eight_names_and_counts_the_rest() {
    let with_tables = |count: u32| parse(&(0..count).map(|name| format!("data.{name} = 0\n")).collect::<String>());
    let eight = r#"data added: "0", "1", "2", "3", "4", "5", "6", "7""#;
    assert_eq!(with_tables(8).changes_from(&parse("")), [eight]);
    assert_eq!(with_tables(9).changes_from(&parse("")), [format!("{eight} and 1 more")]);
}
